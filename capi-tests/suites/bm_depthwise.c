// native_pooling_ave_int8, native_depthwise_fp32, native_pooling_avg_fp32, and native_conv_ref with one channel to a
// group.
#include "window_shapes.h"

static int ave_int8(ConvShape s, const int8_t *input, const void *weights, const int16_t *bias, int8_t *output,
                    int shift, int shared) {
  return native_pooling_ave_int8(input, weights, bias, output, WINDOW_SIZES(s), WINDOW_STEPS(s), 0, 1, shift, shared);
}

static int depthwise(ConvShape s, const float *input, const float *weights, const float *bias, float *output) {
  return native_depthwise_fp32(input, weights, bias, output, WINDOW_SIZES(s), s.y.dilation, s.x.dilation,
                               WINDOW_STEPS(s));
}

static int average(ConvShape s, const float *input, float *output, float weight) {
  return native_pooling_avg_fp32(input, output, WINDOW_SIZES(s), WINDOW_STEPS(s), weight);
}

static void check_int8(ConvShape s) {
  ConvSizes n = conv_sizes(&s);
  int shared = random_flag(), input_sign = random_flag(), output_sign = random_flag();
  int shift = one_in(6) ? random_int(0, 40) : random_int(7, 11);
  int8_t *input = RANDOM(int8_t, n.input), *weights = RANDOM(int8_t, shared ? 1 : n.weights);
  int16_t *bias = one_in(2) ? RANDOM(int16_t, s.in_channels) : NULL;
  int8_t *got = NEW(int8_t, n.output), *want = NEW(int8_t, n.output);
  make_read_only(input), make_read_only(weights), make_read_only(bias);
  CHECK_OK(native_pooling_ave_int8(input, weights, bias, got, WINDOW_SIZES(s), WINDOW_STEPS(s), input_sign, output_sign,
                                   shift, shared));
  ref_depthwise_int8(&s, input, weights, bias, want, shared, input_sign, output_sign, shift);
  CHECK_SAME(got, want, n.output);
}

PROPERTY(random_int8) { FOR_CASES(500) check_int8(random_window((WindowFeatures){.insertion = true})); }

static void check_floats(ConvShape s, bool shared) {
  ConvSizes n = conv_sizes(&s);
  float *input = random_floats(n.input), *weights = random_floats(n.weights);
  float *bias = !shared && one_in(2) ? random_floats(s.in_channels) : NULL;
  float *got = NEW(float, n.output), *want = NEW(float, n.output);
  make_read_only(input), make_read_only(weights), make_read_only(bias);
  CHECK_OK(shared ? average(s, input, got, *weights) : depthwise(s, input, weights, bias, got));
  ref_depthwise_fp32(&s, input, weights, bias, want, shared);
  CHECK_SAME_VALUES(got, want, n.output);
}

PROPERTY(random_floats) {
  FOR_CASES(500) {
    bool shared = one_in(3);
    check_floats(random_window((WindowFeatures){.dilation = !shared, .insertion = true, .overhang = true}), shared);
  }
}

PROPERTY(any_arguments) {
  FOR_CASES(300) {
    ConvShape s = random_wild_window((WindowFeatures){.insertion = true});
    CHECK_ANY_CALL(conv_demand(&s, false), check_int8(s),
                   ave_int8(s, NOWHERE(1), NOWHERE(2), NOWHERE(3), NOWHERE(4), 8, 0));
    CHECK_ANY_CALL(conv_demand(&s, true), check_floats(s, true), average(s, NOWHERE(1), NOWHERE(2), 1));
    s = random_wild_window((WindowFeatures){.dilation = true, .insertion = true});
    CHECK_ANY_CALL(conv_demand(&s, true), check_floats(s, false),
                   depthwise(s, NOWHERE(1), NOWHERE(2), NOWHERE(3), NOWHERE(4)));
  }
}

PROPERTY(random_grouped_convolutions) {
  FOR_CASES(200) {
    ConvShape s = random_window((WindowFeatures){.dilation = true, .overhang = true});
    s.y.pad_before = s.y.pad_after = (s.y.pad_before + s.y.pad_after + 1) / 2;
    s.x.pad_before = s.x.pad_after = (s.x.pad_before + s.x.pad_after + 1) / 2;
    s.out_channels *= PICK(1, 1, 2, 3);
    int flip = random_flag(), add = random_flag();
    describe("%s, flip %d, result_add %d", conv_text(&s), flip, add);
    ConvSizes n = conv_sizes(&s);
    float *input = random_floats(n.input), *weights = random_floats(n.weights);
    float *bias = one_in(2) ? random_floats(s.out_channels) : NULL;
    float *got = random_floats(n.output), *want = COPY(got, n.output);
    native_conv_ref(input, got, weights, s.batch, s.in_channels, s.y.size, s.x.size, s.out_channels,
                    ref_conv_outputs(s.y), ref_conv_outputs(s.x), s.groups, s.y.kernel, s.x.kernel, s.y.dilation,
                    s.x.dilation, s.y.pad_before, s.x.pad_before, s.y.stride, s.x.stride, flip, bias != NULL, bias,
                    add);
    ref_native_conv_ref(&s, input, weights, bias, want, flip, add);
    CHECK_SAME_VALUES(got, want, n.output);
  }
}

TEST(long_int8_sums_are_exact_and_wrap) {
  const uint8_t weight = 255;
  // 255 * 255 * 183^2 is 2177622225, which wraps to -2117345071.
  const struct { int kernel, shift, want; } cases[] = {{17, 18, 72}, {181, 24, 127}, {183, 24, -126}};
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    for (int outputs = 1; outputs <= 40; outputs += 39) {
      ConvShape s = plain_window(1, cases[i].kernel, cases[i].kernel, 1, 0);
      s.x.size += outputs - 1;
      describe("%s", conv_text(&s));
      int8_t *got = NEW(int8_t, outputs), *want = filled_buffer(cases[i].want, outputs);
      CHECK_OK(ave_int8(s, filled_buffer(255, conv_sizes(&s).input), &weight, NULL, got, cases[i].shift, 1));
      CHECK_SAME(got, want, outputs);
    }
  }
}

PROPERTY(a_nan_reaches_only_its_own_windows) {
  FOR_CASES(150) {
    ConvShape s = random_window((WindowFeatures){.dilation = true, .insertion = true});
    ConvSizes n = conv_sizes(&s);
    float *input = random_floats(n.input), *weights = random_floats(n.weights);
    input[random_int(0, n.input - 1)] = NAN, input[random_int(0, n.input - 1)] = INFINITY;
    float *got = NEW(float, n.output), *want = NEW(float, n.output);
    CHECK_OK(depthwise(s, input, weights, NULL, got));
    ref_depthwise_fp32(&s, input, weights, NULL, want, false);
    CHECK_SAME_VALUES(got, want, n.output);
  }
}

TEST(huge_geometry_costs_no_more_than_its_elements) {
  float input[] = {1, 2, 4, 8}, weights[] = {1, 1, 1, 1}, got[9];
  ConvShape overhanging = plain_window(1, 2, INT_MAX - 1, INT_MAX, 0);
  ConvShape padded = plain_window(1, 2, 2, 1 << 30, 1 << 30), dilated = plain_window(1, 2, 2, 1, 0);
  dilated.y.dilation = dilated.x.dilation = INT_MAX, dilated.y.insert = dilated.x.insert = INT_MAX - 1;
  WITH_BOUNDED_SCRATCH {
    CHECK_OK(average(overhanging, input, got, 2));
    CHECK(got[0] == 30);
    CHECK_OK(depthwise(padded, input, weights, NULL, got));
    CHECK_SAME_VALUES(got, ((float[]){0, 0, 0, 0, 15, 0, 0, 0, 0}), 9);
    CHECK_OK(depthwise(dilated, input, weights, NULL, got));
    CHECK(got[0] == 15);
  }
}

TEST(empty_tensors) {
  for (int batch = 0; batch < 2; batch++) {
    ConvShape s = plain_window(1 - batch, 5, 3, 1, 1);
    s.batch = batch;
    CHECK_OK(ave_int8(s, NULL, NEW(int8_t, 9), NULL, NULL, 0, 0));
    CHECK_OK(depthwise(s, NULL, NEW(float, 9), NULL, NULL));
    CHECK_OK(average(s, NULL, NULL, 1));
  }
  // An empty map still has its padding.
  float bias = 3, *got = NEW(float, 4);
  CHECK_OK(depthwise(plain_window(1, 0, 3, 1, 2), NULL, random_floats(9), &bias, got));
  CHECK_SAME_VALUES(got, ((float[]){3, 3, 3, 3}), 4);
}

static ConvShape shape;
static void *in, *filters, *out;

static void pooling_is_refused(void) {
  CHECK_REFUSED(ave_int8(shape, in, filters, NULL, out, 0, 0), BAD_ARGUMENT);
  CHECK_REFUSED(average(shape, in, out, 1), BAD_ARGUMENT);
}

static void depthwise_is_refused(void) { CHECK_REFUSED(depthwise(shape, in, filters, NULL, out), BAD_ARGUMENT); }

TEST_ONCE(refusals) {
  shape = plain_window(2, 4, 3, 1, 1);
  in = NEW(float, 32), filters = NEW(float, 32), out = NEW(float, 32);
  with_each_bad_window(&shape, POOLING_NAMES, pooling_is_refused);
  with_each_bad_window(&shape, (const char *[]){"n", "ic", "ih", "iw"}, depthwise_is_refused);
  WITH_BAD(shape.y.dilation, "dh", 0) depthwise_is_refused();
  WITH_BAD(shape.x.dilation, "dw", -1) depthwise_is_refused();
  CHECK_REFUSED(ave_int8(shape, in, filters, NULL, out, -1, 0), "r_shift_width is -1");

  CHECK_REFUSED(ave_int8(shape, NULL, filters, NULL, out, 0, 0), "i_fmap is null");
  CHECK_REFUSED(ave_int8(shape, in, NULL, NULL, out, 0, 1), "weight is null");
  CHECK_REFUSED(ave_int8(shape, in, filters, NULL, NULL, 0, 0), "o_fmap is null");
  CHECK_REFUSED(depthwise(shape, in, NULL, NULL, out), "weight is null");
  CHECK_REFUSED(depthwise(shape, in, filters, NULL, in), "overlaps ifmap");
  CHECK_REFUSED(depthwise(shape, in, filters, NULL, filters), "overlaps weight");
  CHECK_REFUSED(depthwise(shape, in, filters, out, out), "overlaps bias");

  CHECK_REFUSED(ave_int8(plain_window(1, 2, 3, 2, 0), in, filters, NULL, out, 0, 0), "kernel height of 3");
  CHECK_REFUSED(average(plain_window(1, 2, 4, 2, 0), in, out, 1), "kernel height of 4");
  CHECK_REFUSED(average(plain_window(INT_MAX, INT_MAX, 1, 1, 0), in, out, 1), "overflows");
}

SAMPLE(native_pooling_ave_int8) {
  return ave_int8(plain_window(data->large ? 1000 : 3, data->large ? 56 : 9, 3, 1, 1), data->bytes, data->bytes, NULL,
                  data->out, 9, 0);
}

SAMPLE(native_depthwise_fp32) {
  return depthwise(plain_window(data->large ? 1000 : 3, data->large ? 28 : 9, 5, 1, 2), data->floats, data->floats,
                   data->floats, data->out);
}

SAMPLE(native_pooling_avg_fp32) {
  return average(plain_window(data->large ? 20000 : 20, 7, 7, 1, 0), data->floats, data->out, 0.02f);
}
