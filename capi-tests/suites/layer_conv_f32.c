// The prepared float convolution.
#include "layer_cases.h"

// Of the largest sum of the products' magnitudes.
static const double TOLERANCE = 2e-6, WINOGRAD_TOLERANCE = 1e-5;

static cpukern_conv_params float_params(const ConvShape *shape, cpukern_layout layout) {
  cpukern_conv_params params = conv_params(shape, layout);
  params.input = params.output = FLOATS;
  params.weights = random_floats(conv_sizes(shape).weights);
  params.bias = one_in(5) ? NULL : random_floats(shape->out_channels);
  return params;
}

static void check_case(ConvShape shape, cpukern_layout layout) {
  ConvSizes sizes = conv_sizes(&shape);
  cpukern_conv_params params = float_params(&shape, layout);
  params.clamp = one_in(2), params.output_min = (float)PICK(0, 0, -3), params.output_max = one_in(2) ? INFINITY : 6;
  const float *input = random_floats(sizes.input), *residual = one_in(2) ? random_floats(sizes.output) : NULL;
  params.direct = one_in(4);
  describe("%s, layout %d, residual %d, direct %d", conv_text(&shape), layout, residual != NULL, params.direct);

  double *sums = NEW(double, sizes.output);
  bool transformed = !params.direct && shape.y.kernel == 3 && shape.x.kernel == 3 && shape.groups == 1;
  double allowed =
      (transformed ? WINOGRAD_TOLERANCE : TOLERANCE) * (ref_layer_conv_sums(&shape, input, params.weights, sums) + 32);
  size_t pixels = sizes.output / shape.batch / shape.out_channels;
  for (size_t i = 0; i < sizes.output; i++) {
    if (params.bias) sums[i] += ((const float *)params.bias)[i / pixels % shape.out_channels];
    if (residual) sums[i] += residual[i];
    if (params.clamp) sums[i] = fmin(fmax(sums[i], params.output_min), params.output_max);
  }
  const double *want = output_in(layout, &shape, sums, sizeof(double));
  const float *got = run_conv(&params, &shape, input, residual);
  for (size_t i = 0; i < sizes.output; i++)
    if (!(fabs(got[i] - want[i]) <= allowed)) FAIL("output %zu is %.9g, not %.9g", i, got[i], want[i]);
}

PROPERTY(small_shapes) { FOR_CASES(400) check_case(random_small_conv(LAYER_FEATURES), random_layout()); }

PROPERTY(medium_shapes) { FOR_CASES(50) check_case(random_medium_conv(LAYER_FEATURES), random_layout()); }

PROPERTY(stretched_shapes) { FOR_CASES(100) check_case(random_stretched_conv(LAYER_FEATURES), random_layout()); }

PROPERTY(any_shapes) { FOR_CASES(300) check_any_conv(check_case, FLOATS); }

PROPERTY(depthwise_shapes) { FOR_CASES(80) check_case(random_depthwise_conv(), random_layout()); }

PROPERTY(shapes_for_winograd) { FOR_CASES(25) check_case(random_3x3_conv(), random_layout()); }

PROPERTY(grouped_shapes) { FOR_CASES(80) check_case(random_grouped_conv(), random_layout()); }

// The figures of docs/layers.md: the root mean square of the errors over that of the outputs.
TEST(errors_are_as_documented) {
  for (int channels = 64; channels <= 512; channels *= 8) {
    ConvShape shape = plain_conv(1, channels, 12, 32, 3, 1);
    ConvSizes sizes = conv_sizes(&shape);
    cpukern_conv_params params = conv_params(&shape, CPUKERN_NCHW);
    float *input = NEW(float, sizes.input), *weights = NEW(float, sizes.weights);
    for (size_t i = 0; i < sizes.input; i++) input[i] = (float)random_int(0, 1 << 24) / (1 << 24);
    for (size_t i = 0; i < sizes.weights; i++) weights[i] = (float)random_int(-(1 << 24), 1 << 24) / (1 << 24);
    params.input = params.output = FLOATS, params.weights = weights;
    double *want = NEW(double, sizes.output);
    ref_layer_conv_sums(&shape, input, weights, want);
    for (int direct = 0; direct < 2; direct++) {
      params.direct = direct;
      const float *got = run_conv(&params, &shape, input, NULL);
      double errors = 0, outputs = 0;
      for (size_t i = 0; i < sizes.output; i++) errors += pow(got[i] - want[i], 2), outputs += pow(want[i], 2);
      describe("%d channels, direct %d: %.2g", channels, direct, sqrt(errors / outputs));
      CHECK(sqrt(errors / outputs) < (direct ? 2e-6 : 5e-6));
    }
  }
}

TEST(a_layer_too_deep_for_wide_panels) { check_case(plain_conv(1, 400, 3, 70, 3, 1), CPUKERN_NHWC); }

TEST(bits_depend_on_neither_batch_nor_threads) {
  FOR_CASES(8) {
    ConvShape shape = plain_conv(37, 4 * random_int(1, 8), random_int(3, 13), random_int(2, 70), PICK(1, 3, 3), 1);
    if (one_in(3)) shape.groups = shape.out_channels = shape.in_channels;
    describe("%s", conv_text(&shape));
    ConvSizes sizes = conv_sizes(&shape);
    cpukern_conv_params params = float_params(&shape, random_layout());
    float *input = random_floats(sizes.input), *want = NEW(float, sizes.output), *got = NEW(float, sizes.output);
    cpukern_conv *conv;
    CHECK_OK(cpukern_conv_create(&params, &conv));
    for (int image = 0; image < 37; image++)
      CHECK_OK(cpukern_conv_run(conv, 1, input + image * sizes.input / 37, NULL, want + image * sizes.output / 37,
                                cpukern_calling_thread()));
    CHECK_OK(cpukern_set_num_threads(PICK(1, 2, 65)));
    CHECK_OK(cpukern_conv_run(conv, 37, input, NULL, got, NULL));
    CHECK_SAME(got, want, sizes.output);
    cpukern_conv_free(conv);
  }
}

TEST(a_nan_stays_in_its_group) {
  ConvShape shape = plain_conv(1, 32, 3, 32, 3, 1);
  shape.groups = 8;
  cpukern_conv_params params = float_params(&shape, CPUKERN_NHWC);
  float *input = random_floats(32 * 9);
  input[5 * 9 + 4] = NAN;
  const float *got = run_conv(&params, &shape, input, NULL);
  for (int i = 0; i < 9 * 32; i++) CHECK_EQ(isnan(got[i]) != 0, i % 32 / 4 == 1);
}

TEST(a_nan_passes_the_clamp_and_reaches_only_its_pixel) {
  for (int channels = 1; channels <= 67; channels++) FOR_CASES(2) {
      ConvShape shape = plain_conv(1, channels, 3, channels, 1, 0);
      shape.groups = one_in(2) ? channels : 1;
      cpukern_conv_params params = float_params(&shape, random_layout());
      params.clamp = true, params.output_max = 6;
      describe("%s, layout %d", conv_text(&shape), params.layout);
      int place = random_int(0, 9 * channels - 1);
      float *input = random_floats(9 * channels);
      bool *reached = NEW(bool, 9 * channels);
      for (int i = 0; i < 9 * channels; i++) reached[i] = shape.groups == 1 ? i % 9 == place % 9 : i == place;
      input[place] = NAN;
      const float *got = run_conv(&params, &shape, input, NULL);
      const bool *want = output_in(params.layout, &shape, reached, 1);
      for (int i = 0; i < 9 * channels; i++) CHECK_EQ(isnan(got[i]) != 0, want[i]);
    }
}
