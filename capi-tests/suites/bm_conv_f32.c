// native_conv_ref, whose results have the bits of one running sum with every step rounded.
#include "conv_shapes.h"

static const ConvFeatures FEATURES = {.groups = true};

typedef struct {
  ConvShape shape;
  int output_h, output_w;
  const float *input, *weights, *bias;
  int flip, using_bias, result_add;
} Call;

static Call call_with(ConvShape shape, const float *input, const float *weights) {
  return (Call){shape, ref_conv_outputs(shape.y), ref_conv_outputs(shape.x), input, .weights = weights};
}

static void convolve(const Call *call, float *output) {
  const ConvShape *s = &call->shape;
  native_conv_ref(call->input, output, call->weights, s->batch, s->in_channels, s->y.size, s->x.size, s->out_channels,
                  call->output_h, call->output_w, s->groups, s->y.kernel, s->x.kernel, s->y.dilation, s->x.dilation,
                  s->y.pad_before, s->x.pad_before, s->y.stride, s->x.stride, call->flip, call->using_bias, call->bias,
                  call->result_add);
}

static void check_not_refused(void) {
  if (strstr(cpukern_last_error(), "native_conv_ref")) FAIL("%s", cpukern_last_error());
}

// Compares a call with the reference, and returns its output.
static const float *check(const Call *call) {
  describe("%s, flip %d, using_bias %d, result_add %d", conv_text(&call->shape), call->flip, call->using_bias,
           call->result_add);
  size_t count = conv_sizes(&call->shape).output;
  // Without result_add the old output is all NaN, which must not be read.
  float *got = call->result_add ? random_floats(count) : filled_buffer(0xFF, count * sizeof(float));
  float *want = COPY(got, count);
  make_read_only(call->input);
  make_read_only(call->weights);
  make_read_only(call->bias);
  WITH_BOUNDED_SCRATCH convolve(call, got);
  check_not_refused();
  ref_native_conv_ref(&call->shape, call->input, call->weights, call->using_bias ? call->bias : NULL, want, call->flip,
                      call->result_add);
  CHECK_SAME_VALUES(got, want, count);
  return got;
}

static Call random_call(ConvShape shape) {
  ConvSizes sizes = conv_sizes(&shape);
  Call call = call_with(shape, random_floats(sizes.input), random_floats(sizes.weights));
  call.flip = random_flag(), call.using_bias = random_flag(), call.result_add = random_flag();
  // An unused bias is null, or too short to read.
  call.bias = call.using_bias ? random_floats(shape.out_channels) : one_in(2) ? NULL : NEW(float, 0);
  return call;
}

static void check_random(ConvShape shape) {
  Call call = random_call(shape);
  check(&call);
}

PROPERTY(small_shapes) { FOR_CASES(1000) check_random(random_small_conv(FEATURES)); }

PROPERTY(medium_shapes) { FOR_CASES(120) check_random(random_medium_conv(FEATURES)); }

PROPERTY(huge_strides_dilations_and_pads) { FOR_CASES(300) check_random(random_stretched_conv(FEATURES)); }

PROPERTY(any_arguments) {
  FOR_CASES(500) {
    ConvShape shape = random_wild_conv(FEATURES);
    Demand demand = conv_demand(&shape, true);
    Call call = demand.valid ? call_with(shape, NULL, NULL) : (Call){shape, 1, .output_w = 1}, right = call;
    if (one_in(4)) DISTORT(int, &call.output_h, &call.output_w);
    demand.valid &= call.output_h == right.output_h && call.output_w == right.output_w;
    call.input = NOWHERE(1), call.weights = NOWHERE(2), call.bias = NOWHERE(3), call.using_bias = random_flag();
    CHECK_ANY_CALL(demand, check_random(shape), convolve(&call, NOWHERE(4)));
    forget_refusal();
  }
}

PROPERTY(depthwise_groups) {
  FOR_CASES(100) {
    int kernel = PICK(1, 2, 3, 3, 3, 5, 7), groups = random_size(1, 40);
    ConvShape shape = plain_conv(random_int(1, 2), groups, random_size(kernel, 40), groups * PICK(1, 1, 1, 2, 3),
                                 kernel, random_int(0, kernel));
    shape.groups = groups;
    shape.y.stride = shape.x.stride = PICK(1, 1, 2, 2, 3);
    check_random(shape);
  }
}

TEST(whole_layers) {
  FOR_CASES(scaled_down() ? 0 : 1) {
    check_random(plain_conv(1, random_int(130, 200), random_int(7, 14), random_int(60, 130), 3, 1));
    check_random(plain_conv(2, random_int(30, 40), random_int(24, 30), random_int(500, 700), 1, 0));
  }
  check_random(plain_conv(1, 2, 70, 2, 67, 1));
}

static void overhang(ConvAxis *axis) {
  axis->kernel += (int)ref_conv_slack(*axis) / axis->dilation + random_int(1, 2);
  axis->stride = (int)-ref_conv_slack(*axis) + random_int(1, 3);
}

PROPERTY(an_overhang_of_less_than_a_stride_is_clipped) {
  FOR_CASES(200) {
    ConvShape shape = random_small_conv(FEATURES);
    int axes = random_int(1, 3);
    if (axes & 1) overhang(&shape.y);
    if (axes & 2) overhang(&shape.x);
    check_random(shape);
  }
}

TEST(products_and_sums_are_rounded_in_order) {
  ConvShape two = plain_conv(1, 2, 1, 1, 1, 0), three = plain_conv(1, 3, 1, 1, 1, 0);
  // A fused multiply-add would leave 2^-24.
  Call fused = call_with(two, COPY(((float[]){-1 - 0x1p-11f, 1 + 0x1p-12f}), 2), COPY(((float[]){1, 1 + 0x1p-12f}), 2));
  CHECK(*check(&fused) == 0);
  Call ordered = call_with(three, COPY(((float[]){1, 0x1p24f, -0x1p24f}), 3), COPY(((float[]){1, 1, 1}), 3));
  CHECK(*check(&ordered) == 0);
}

TEST(subnormals_are_kept) {
  ConvShape shape = plain_conv(1, 3, 9, 5, 3, 1);
  ConvSizes sizes = conv_sizes(&shape);
  float *input = random_floats(sizes.input);
  for (size_t i = 0; i < sizes.input; i++) input[i] *= 0x1p-140f;
  Call call = call_with(shape, input, random_floats(sizes.weights));
  CHECK_EQ(fpclassify(*check(&call)), FP_SUBNORMAL);
}

TEST(a_nan_reaches_only_its_own_windows) {
  int width = 0;
  FOR_CASES(67) {
    ConvShape shape = plain_conv(1, 2, 2, 2, 3, 1);
    shape.x.size = ++width, shape.groups = random_int(1, 2);
    ConvSizes sizes = conv_sizes(&shape);
    for (int x = 0; x < width; x++) {
      float *input = random_floats(sizes.input);
      input[random_int(0, 3) * width + x] = NAN;
      Call call = call_with(shape, input, random_floats(sizes.weights));
      check(&call);
    }
  }
}

TEST(an_image_does_not_depend_on_its_batch) {
  Call call = random_call(plain_conv(37, 20, 5, 9, 3, 1));
  call.result_add = 0;
  const float *in_batch = check(&call);
  call.shape.batch = 1;
  CHECK_SAME(check(&call), in_batch, conv_sizes(&call.shape).output);
}

TEST(empty_dimensions) {
  const Call empty[] = {call_with(plain_conv(0, 0, 5, 0, 3, 0), NULL, NULL),
                        call_with(plain_conv(0, 2, 5, 4, 3, 0), NULL, NEW(float, 72)),
                        call_with(plain_conv(1, 2, 5, 0, 3, 0), NEW(float, 50), NULL)};
  for (size_t i = 0; i < COUNT_OF(empty); i++) convolve(&empty[i], NULL);
  check_not_refused();
  FOR_CASES(40) {
    ConvShape shape = random_small_conv(FEATURES);
    shape.in_channels = 0;
    Call call = random_call(shape);
    call.input = call.weights = NULL;
    check(&call);
  }
  // The windows lie wholly in the padding.
  check_random(plain_conv(2, 3, 0, 5, 3, 4));
}

TEST(an_input_past_2_to_the_32_elements) {
  enum { SIDE = 40003, STRIDE = 10000 };
  ConvShape shape = plain_conv(2, 2, SIDE, 6, 3, 0);
  shape.y.stride = shape.x.stride = STRIDE;
  float *input = sparse_buffer(conv_sizes(&shape).input * sizeof(float));
  for (size_t plane = 0; plane < 4; plane++)
    for (size_t y = 0; y < 15; y++)
      for (size_t x = 0; x < 15; x++)
        input[(plane * SIDE + y / 3 * STRIDE + y % 3) * SIDE + x / 3 * STRIDE + x % 3] = (float)random_int(1, 999);
  for (shape.groups = 1; shape.groups <= 2; shape.groups++) {
    Call call = call_with(shape, input, random_floats(conv_sizes(&shape).weights));
    check(&call);
  }
}

static void convolve_zeros(const ConvShape *shape) {
  ConvSizes sizes = conv_sizes(shape);
  Call call =
      call_with(*shape, sparse_buffer(sizes.input * sizeof(float)), sparse_buffer(sizes.weights * sizeof(float)));
  call.flip = 1;
  convolve(&call, sparse_buffer(sizes.output * sizeof(float)));
  check_not_refused();
}

TEST(scratch_is_bounded) { check_conv_scratch(convolve_zeros, FEATURES); }

TEST_ONCE(bad_numbers_are_refused) {
  Call call = random_call(plain_conv(2, 6, 6, 4, 3, 1));
  ConvShape *s = &call.shape;
  float *output = NEW(float, conv_sizes(s).output);
  const struct {
    int *value, bad;
    const char *name;
  } arguments[] = {
      {&s->batch, -1, "input_n"},
      {&s->in_channels, -1, "input_c"},
      {&s->y.size, -1, "input_h"},
      {&s->x.size, -1, "input_w"},
      {&s->out_channels, -1, "output_c"},
      {&call.output_h, 5, "output_h"},
      {&call.output_w, 7, "output_w"},
      {&s->groups, 0, "groups"},
      {&s->groups, 3, "groups"},
      {&s->groups, 4, "groups"},
      {&s->y.kernel, 0, "kh"},
      {&s->x.kernel, 0, "kw"},
      {&s->y.dilation, 0, "dilation_h"},
      {&s->x.dilation, 0, "dilation_w"},
      {&s->y.pad_before, -1, "pad_h"},
      {&s->x.pad_before, -1, "pad_w"},
      {&s->y.stride, 0, "stride_h"},
      {&s->x.stride, 0, "stride_w"},
  };
  for (size_t i = 0; i < COUNT_OF(arguments); i++) {
    WITH_BAD(*arguments[i].value, arguments[i].name, arguments[i].bad)
    CHECK_REFUSED_ON_STDERR(convolve(&call, output), BAD_ARGUMENT);
    WITH_BAD(*arguments[i].value, arguments[i].name, INT_MIN)
    CHECK_REFUSED_ON_STDERR(convolve(&call, output), BAD_ARGUMENT);
  }
  // An overhang of a whole stride.
  WITH_BAD(s->y.kernel, "kh", 9) CHECK_REFUSED_ON_STDERR(convolve(&call, output), "kernel height");
  WITH_BAD(s->x.dilation, "dilation_w", INT_MAX) CHECK_REFUSED_ON_STDERR(convolve(&call, output), "kernel width");
  s->batch = s->in_channels = s->y.size = s->x.size = call.output_h = call.output_w = INT_MAX;
  CHECK_REFUSED_ON_STDERR(convolve(&call, output), "overflows");
}

TEST_ONCE(bad_pointers_are_refused) {
  ConvShape shape = plain_conv(1, 4, 2, 4, 2, 0);
  float *input = random_floats(17), *weights = random_floats(64), *bias = random_floats(4), *output = NEW(float, 4);
  Call call = call_with(shape, NULL, NULL);
  CHECK_REFUSED_ON_STDERR(convolve(&call, output), "ifmap is null");
  call.input = (const float *)((const char *)input + 1);
  CHECK_REFUSED_ON_STDERR(convolve(&call, output), "aligned");
  call.input = input;
  CHECK_REFUSED_ON_STDERR(convolve(&call, output), "weight is null");
  call.weights = weights, call.using_bias = 1;
  CHECK_REFUSED_ON_STDERR(convolve(&call, output), "bias is null");
  call.bias = bias;
  CHECK_REFUSED_ON_STDERR(convolve(&call, NULL), "ofmap is null");
  CHECK_REFUSED_ON_STDERR(convolve(&call, input + 12), "overlaps ifmap");
  CHECK_REFUSED_ON_STDERR(convolve(&call, weights), "overlaps weight");
  CHECK_REFUSED_ON_STDERR(convolve(&call, bias), "overlaps bias");
}

SAMPLE(native_conv_ref) {
  ConvShape shape = data->large ? plain_conv(4, 16, 32, 96, 3, 1) : plain_conv(1, 3, 6, 4, 3, 1);
  Call call = call_with(shape, data->floats, data->floats + 100000);
  call.flip = 1;
  convolve(&call, data->out);
  return 0;
}
