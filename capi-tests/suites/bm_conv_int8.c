// native_conv_int8.
#include "conv_shapes.h"

static const ConvFeatures FEATURES = {.insertion = true, .uneven_padding = true};

typedef struct {
  ConvShape shape;
  const int8_t *input, *weights;
  const int16_t *bias;
  int signed_input, shift, relu;
} Call;

static int convolve(const Call *call, int8_t *output) {
  const ConvShape *s = &call->shape;
  return native_conv_int8(call->input, call->weights, call->bias, output, s->batch, s->in_channels, s->y.size,
                          s->x.size, s->out_channels, s->y.kernel, s->x.kernel, s->y.dilation, s->x.dilation,
                          s->y.pad_before, s->y.pad_after, s->x.pad_before, s->x.pad_after, s->y.stride, s->x.stride,
                          s->y.insert, s->x.insert, s->y.insert_last, s->x.insert_last, call->signed_input, call->shift,
                          call->relu);
}

// Compares a call with the reference, and returns its output.
static const int8_t *check(const Call *call) {
  describe("%s, sign %d, shift %d, relu %d, %s", conv_text(&call->shape), call->signed_input, call->shift, call->relu,
           call->bias ? "bias" : "no bias");
  size_t count = conv_sizes(&call->shape).output;
  int8_t *got = NEW(int8_t, count), *want = NEW(int8_t, count);
  make_read_only(call->input);
  make_read_only(call->weights);
  make_read_only(call->bias);
  WITH_BOUNDED_SCRATCH CHECK_OK(convolve(call, got));
  ref_native_conv_int8(&call->shape, call->input, call->weights, call->bias, want, call->signed_input, call->shift,
                       call->relu);
  CHECK_SAME(got, want, count);
  return got;
}

// Saturation hides errors, so most shifts suit the size of the sums.
static Call random_call(ConvShape shape) {
  ConvSizes sizes = conv_sizes(&shape);
  int8_t *input = RANDOM(int8_t, sizes.input), *weights = RANDOM(int8_t, sizes.weights);
  int16_t *bias = one_in(4) ? NULL : RANDOM(int16_t, shape.out_channels);
  int depth = shape.in_channels * shape.y.kernel * shape.x.kernel;
  int shift = one_in(10) ? PICK(0, 1, 15, 16, 31, 32, 33, INT_MAX) : (int)log2(depth + 1) / 2 + random_int(6, 9);
  if (one_in(4)) {
    // So does the shift. With about two weights to a filter, of -1 or 1, every bit of a sum shows.
    for (size_t i = 0; i < sizes.weights; i++) weights[i] = random_int(0, depth) < 2 ? PICK(-1, 1) : 0;
    for (int i = 0; bias && i < shape.out_channels; i++) bias[i] /= 512;
    shift = random_int(0, 1);
  }
  return (Call){shape, input, weights, bias, random_flag(), shift, random_flag()};
}

static void check_random(ConvShape shape) {
  Call call = random_call(shape);
  check(&call);
}

PROPERTY(small_shapes) { FOR_CASES(1000) check_random(random_small_conv(FEATURES)); }

PROPERTY(medium_shapes) { FOR_CASES(150) check_random(random_medium_conv(FEATURES)); }

PROPERTY(huge_strides_dilations_pads_and_insertions) { FOR_CASES(300) check_random(random_stretched_conv(FEATURES)); }

PROPERTY(any_arguments) {
  FOR_CASES(500) {
    Call call = {random_wild_conv(FEATURES), NOWHERE(1), NOWHERE(2), .bias = NOWHERE(3)};
    CHECK_ANY_CALL(conv_demand(&call.shape, false), check_random(call.shape), convolve(&call, NOWHERE(4)));
  }
}

TEST(every_width) {
  int width = 0;
  FOR_CASES(140) {
    ConvShape shape = plain_conv(1, random_int(1, 5), 3, random_int(1, 9), 3, 1);
    shape.x.size = ++width;
    check_random(shape);
    shape.x.stride = 2;
    check_random(shape);
  }
}

// Deep, with many filters and many pixels, all at once.
TEST(whole_layers) {
  FOR_CASES(scaled_down() ? 0 : 1) {
    check_random(plain_conv(1, random_int(230, 300), random_int(7, 14), random_int(60, 130), 3, 1));
    check_random(plain_conv(2, random_int(60, 70), random_int(24, 30), random_int(500, 700), 1, 0));
  }
  check_random(plain_conv(1, 2, 70, 2, 67, 1));
}

// Where Winograd's method pays: ragged tiles, several images to a task, long rows, and channels in several blocks.
PROPERTY(dense_3x3_layers) {
  FOR_CASES(12) {
    ConvShape shape = plain_conv(random_int(1, 3), random_int(60, 100), 0, random_int(14, 40), 3, 0);
    shape.y.size = random_int(9, 16), shape.x.size = random_int(9, 24);
    if (one_in(3))
      shape.batch = 1, shape.in_channels = random_int(120, 300);
    else if (one_in(3))
      shape.batch = 1, shape.y.size = 4, shape.x.size = random_int(400, 450);
    else if (one_in(2))
      shape.out_channels = random_int(62, 80);
    shape.y.pad_before = PICK(0, 1, 1, 6), shape.y.pad_after = PICK(0, 1, 1, 6);
    shape.x.pad_before = PICK(0, 1, 1, 6), shape.x.pad_after = PICK(0, 1, 1, 6);
    check_random(shape);
  }
}

static Call constant_call(ConvShape shape, int value, int weight) {
  ConvSizes sizes = conv_sizes(&shape);
  return (Call){shape, filled_buffer(value, sizes.input), filled_buffer(weight, sizes.weights),
                .signed_input = value < 128};
}

// Every output has this sum, to the last bit: a bias puts it on a tie of the rounding, and then one below.
static void check_sum(ConvShape shape, int value, int weight, int sum, int shift) {
  int rounded = (int)floor(ldexp(sum, -shift)) + 1, to_tie = (int)(ldexp(rounded - 0.5, shift) - sum);
  if (to_tie > INT16_MAX) rounded--, to_tie -= 1 << shift;
  for (int below = 0; below <= 1; below++) {
    Call call = constant_call(shape, value, weight);
    int16_t *bias = NEW(int16_t, shape.out_channels);
    for (int i = 0; i < shape.out_channels; i++) bias[i] = (int16_t)(to_tie - below);
    call.bias = bias, call.shift = shift;
    CHECK_EQ(check(&call)[0], rounded - below);
  }
}

TEST(sums_are_exact) {
  const int sides[] = {1, 3, 9}, filters[] = {1, 2, 7, 25};
  for (size_t i = 0; i < COUNT_OF(sides); i++)
    for (size_t j = 0; j < COUNT_OF(filters); j++) {
      check_sum(plain_conv(1, 2, sides[i], filters[j], 1, 0), 255, 127, 64770, 10);
      check_sum(plain_conv(1, 2, sides[i], filters[j], 1, 0), 255, -128, -65280, 10);
      check_sum(plain_conv(1, 64, sides[i], filters[j], 1, 0), -128, -128, 1048576, 14);
      check_sum(plain_conv(1, 3, sides[i] + 4, filters[j], 5, 0), 1, 1, 75, 1);
      check_sum(plain_conv(1, 1041, sides[i], filters[j], 1, 0), 127, 127, 16790289, 25);
    }
}

TEST(deep_sums_of_extremes) {
  const int counts[] = {1, 2, 7, 320};
  for (size_t i = 0; i < COUNT_OF(counts); i++) {
    // As many filters, then as many images. Each sum is -116523008.
    for (int images = 0; images <= 1; images++) {
      Call call = constant_call(plain_conv(images ? counts[i] : 1, 7168, 1, images ? 1 : counts[i], 1, 0), 127, -128);
      call.shift = 20;
      CHECK_EQ(check(&call)[0], -111);
    }
  }
}

// Winograd's method keeps only 26 bits of a partial sum.
TEST(deep_3x3_sums_of_extremes) {
  const int channels[] = {224, 228, 256, 480};
  FOR_CASES(6) {
    Call call =
        constant_call(plain_conv(1, channels[random_int(0, 3)], 18, 16, 3, 0), PICK(-128, 127, 255), PICK(-128, 127));
    call.shift = 21;
    check(&call);
  }
}

TEST(sums_wrap_at_32_bits) {
  // 255 * 127 * 70000 - 2^32 is -2028017296.
  Call call = constant_call(plain_conv(1, 70000, 2, 3, 1, 0), 255, 127);
  call.shift = 24;
  CHECK_EQ(check(&call)[0], -121);
}

TEST(rounding_does_not_overflow) {
  // The sum, 2147481735, and the bias make INT_MAX.
  Call call = constant_call(plain_conv(1, 66311, 1, 1, 1, 0), 255, 127);
  call.bias = COPY(((int16_t[]){1912}), 1), call.shift = 1;
  CHECK_EQ(check(&call)[0], 127);
}

TEST(relu_gives_unsigned_bytes) {
  Call call = constant_call(plain_conv(1, 2, 9, 3, 1, 0), 100, 1);
  call.relu = 1;
  CHECK_EQ((uint8_t)check(&call)[0], 200);
}

TEST(empty_dimensions) {
  CHECK_OK(convolve(&(Call){.shape = plain_conv(0, 0, 5, 0, 3, 0)}, NULL));
  CHECK_OK(convolve(&(Call){plain_conv(0, 2, 5, 4, 3, 0), .weights = NEW(int8_t, 72)}, NULL));
  CHECK_OK(convolve(&(Call){plain_conv(1, 2, 5, 0, 3, 0), .input = NEW(int8_t, 50)}, NULL));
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

TEST(an_input_past_4_gib) {
  enum { SIDE = 40003, STRIDE = 10000 };
  ConvShape shape = plain_conv(2, 2, SIDE, 5, 3, 0);
  shape.y.stride = shape.x.stride = STRIDE;
  ConvSizes sizes = conv_sizes(&shape);
  int8_t *input = sparse_buffer(sizes.input);
  for (size_t plane = 0; plane < 4; plane++)
    for (size_t y = 0; y < 15; y++)
      for (size_t x = 0; x < 15; x++)
        input[(plane * SIDE + y / 3 * STRIDE + y % 3) * SIDE + x / 3 * STRIDE + x % 3] = (int8_t)random_bits();
  check(&(Call){shape, input, RANDOM(int8_t, sizes.weights), .shift = 9});
}

TEST_ONCE(an_output_past_2_gib) {
  if (scaled_down()) skip("too slow for an emulator");
  Call call = random_call(plain_conv(1, 1, 256, 32768 + 7, 1, 0));
  size_t plane = 256 * 256, head = 32768 * plane;
  int8_t *output = folded_buffer(head + 7 * plane), *want = NEW(int8_t, 7 * plane);
  CHECK_OK(convolve(&call, output));
  call.shape.out_channels = 7;
  ref_native_conv_int8(&call.shape, call.input, call.weights + 32768, call.bias ? call.bias + 32768 : NULL, want,
                       call.signed_input, call.shift, call.relu);
  CHECK_SAME(output + head, want, 7 * plane);
}

static void convolve_ones(const ConvShape *shape) {
  Call call = constant_call(*shape, 1, 1);
  CHECK_OK(convolve(&call, NEW(int8_t, conv_sizes(shape).output)));
}

TEST(scratch_is_bounded) { check_conv_scratch(convolve_ones, FEATURES); }

TEST_ONCE(bad_numbers_are_refused) {
  Call call = random_call(plain_conv(2, 3, 6, 4, 3, 1));
  ConvShape *s = &call.shape;
  int8_t *output = NEW(int8_t, conv_sizes(s).output);
  const struct {
    int *value, least;
    const char *name;
  } arguments[] = {
      {&s->batch, 0, "n"},
      {&s->in_channels, 0, "ic"},
      {&s->y.size, 0, "ih"},
      {&s->x.size, 0, "iw"},
      {&s->out_channels, 0, "oc"},
      {&s->y.kernel, 1, "kh"},
      {&s->x.kernel, 1, "kw"},
      {&s->y.dilation, 1, "dh"},
      {&s->x.dilation, 1, "dw"},
      {&s->y.pad_before, 0, "pad_h_t"},
      {&s->y.pad_after, 0, "pad_h_b"},
      {&s->x.pad_before, 0, "pad_w_l"},
      {&s->x.pad_after, 0, "pad_w_r"},
      {&s->y.stride, 1, "stride_h"},
      {&s->x.stride, 1, "stride_w"},
      {&s->y.insert, 0, "ins_h"},
      {&s->x.insert, 0, "ins_w"},
      {&s->y.insert_last, 0, "ins_h_last"},
      {&s->x.insert_last, 0, "ins_w_last"},
      {&call.shift, 0, "r_shift_width"},
  };
  for (size_t i = 0; i < COUNT_OF(arguments); i++) {
    WITH_BAD(*arguments[i].value, arguments[i].name, arguments[i].least - 1)
    CHECK_REFUSED(convolve(&call, output), BAD_ARGUMENT);
    WITH_BAD(*arguments[i].value, arguments[i].name, INT_MIN) CHECK_REFUSED(convolve(&call, output), BAD_ARGUMENT);
  }
  // Even an overhang of less than a stride.
  s->y.stride = s->x.stride = 4;
  WITH_BAD(s->y.kernel, "kh", 9) CHECK_REFUSED(convolve(&call, output), "kernel height");
  WITH_BAD(s->x.dilation, "dw", INT_MAX) CHECK_REFUSED(convolve(&call, output), "kernel width");
  s->batch = s->in_channels = s->y.size = s->x.size = INT_MAX;
  CHECK_REFUSED(convolve(&call, output), "overflows");
}

TEST_ONCE(bad_pointers_are_refused) {
  ConvShape shape = plain_conv(1, 4, 2, 4, 2, 0);
  int8_t *input = RANDOM(int8_t, 16), *weights = RANDOM(int8_t, 64), *output = NEW(int8_t, 4);
  int16_t *bias = RANDOM(int16_t, 4);
  CHECK_REFUSED(convolve(&(Call){shape, .weights = weights}, output), "ifmap is null");
  CHECK_REFUSED(convolve(&(Call){shape, .input = input}, output), "weight is null");
  const Call call = {shape, input, weights, .bias = bias};
  CHECK_REFUSED(convolve(&call, NULL), "ofmap is null");
  CHECK_REFUSED(convolve(&call, input + 12), "overlaps ifmap");
  CHECK_REFUSED(convolve(&call, weights), "overlaps weight");
  CHECK_REFUSED(convolve(&call, (int8_t *)bias), "overlaps bias");
}

SAMPLE(native_conv_int8) {
  ConvShape shape = data->large ? plain_conv(8, 48, 40, 64, 3, 1) : plain_conv(1, 3, 6, 4, 3, 1);
  return convolve(&(Call){shape, data->bytes, data->bytes + MIB, (const int16_t *)data->bytes, 1, 12, 0}, data->out);
}
