// The prepared int8 convolution: the same bytes as the reference, on every route.
#include "layer_cases.h"

static const cpukern_encoding PLAIN_U8 = {CPUKERN_U8, 1, 0}, PLAIN_I8 = {CPUKERN_I8, 1, 0};

// Makes all but about one byte in `rarity` small, as in a trained network. With its top bit flipped a byte is unsigned.
static void quieten(int8_t *bytes, size_t count, int rarity, int flip, int lowest) {
  for (size_t i = 0; i < count; i++)
    bytes[i] = (int8_t)(flip ^ (one_in(rarity) ? PICK(255, 255, 128, 127, 129, 200) : lowest + (bytes[i] & 63)));
}

static void check_values(ConvShape shape, cpukern_layout layout, bool quiet) {
  ConvSizes sizes = conv_sizes(&shape);
  cpukern_conv_params params = conv_params(&shape, layout);
  params.input = random_encoding(), params.output = random_encoding();
  if (one_in(2)) params.residual = random_encoding();
  params.clamp = one_in(2);
  params.output_min = one_in(2) ? 0 : (float)random_int(-300, 20) * params.output.scale / 2;
  params.output_max = one_in(2) ? INFINITY : (float)random_int(20, 600) * params.output.scale / 2;

  // Most channels are scaled to span the output's range. A few have what real models have at their worst.
  float *scales = NEW(float, shape.out_channels), spread = 100 * sqrtf((float)(sizes.weights / shape.out_channels));
  int32_t *bias = one_in(5) ? NULL : NEW(int32_t, shape.out_channels);
  bool large_biases = one_in(4), large_scales = one_in(8), ties = one_in(4);
  for (int i = 0; i < shape.out_channels; i++) {
    float multiplier = ties ? exp2f(-roundf(log2f(spread))) : (float)random_int(50, 150) / 100 / spread;
    if (bias) bias[i] = random_int(-50, 50) * (int)spread + random_int(-99, 99);
    if (bias && large_biases && one_in(3)) {
      bias[i] = one_in(2) ? INT_MAX - random_size(0, 1 << 30) : INT_MIN + random_size(0, 1 << 30);
      multiplier = (float)random_int(1, 100) * 1e-9f;
    }
    if (large_scales && one_in(3)) multiplier = (float)PICK(0, 1, 3, 100000, 2000000000);
    scales[i] = multiplier * params.output.scale / params.input.scale;
  }
  int8_t *input = RANDOM(int8_t, sizes.input), *weights = RANDOM(int8_t, sizes.weights);
  if (quiet) {
    quieten(input, sizes.input, PICK(2, 30, 300, 3000), params.input.type == CPUKERN_I8 ? 128 : 0, 0);
    quieten(weights, sizes.weights, PICK(2, 10, 30, 100), 0, -32);
  }
  int8_t *residual = params.residual.scale && !one_in(5) ? RANDOM(int8_t, sizes.output) : NULL;
  params.weights = weights, params.weight_scales = scales, params.bias = bias;
  describe("%s, layout %d, types %d to %d, residual %d", conv_text(&shape), layout, params.input.type,
           params.output.type, residual != NULL);

  Requantization after = {for_reference(params.input),
                          for_reference(params.output),
                          for_reference(params.residual),
                          scales,
                          bias,
                          residual,
                          params.clamp ? params.output_min : -INFINITY,
                          params.clamp ? params.output_max : INFINITY};
  int8_t *want = NEW(int8_t, sizes.output), *got = run_conv(&params, &shape, input, residual);
  ref_layer_conv_int8(&shape, input, weights, &after, want);
  CHECK_SAME(got, (int8_t *)output_in(layout, &shape, want, 1), sizes.output);
}

static void check_case(ConvShape shape, cpukern_layout layout) { check_values(shape, layout, false); }

PROPERTY(small_shapes) { FOR_CASES(500) check_case(random_small_conv(LAYER_FEATURES), random_layout()); }

PROPERTY(medium_shapes) { FOR_CASES(70) check_case(random_medium_conv(LAYER_FEATURES), random_layout()); }

PROPERTY(stretched_shapes) { FOR_CASES(150) check_case(random_stretched_conv(LAYER_FEATURES), random_layout()); }

PROPERTY(any_shapes) { FOR_CASES(300) check_any_conv(check_case, PLAIN_U8); }

PROPERTY(depthwise_shapes) { FOR_CASES(120) check_case(random_depthwise_conv(), random_layout()); }

PROPERTY(shapes_for_winograd) { FOR_CASES(25) check_case(random_3x3_conv(), random_layout()); }

PROPERTY(grouped_shapes) { FOR_CASES(80) check_case(random_grouped_conv(), random_layout()); }

// AVX2 multiplies these without widening them, but for the steps that could saturate.
PROPERTY(mostly_small_values) {
  FOR_CASES(200) {
    ConvShape shape = one_in(2)
                          ? random_small_conv(LAYER_FEATURES)
                          : plain_conv(random_size(1, 2), 4, random_int(3, 9), 1, PICK(1, 1, 3), random_int(0, 1));
    shape.groups = 1, shape.in_channels = 4 * random_size(1, 24), shape.out_channels = random_size(1, 80);
    if (shape.x.kernel * shape.y.kernel == 1 && one_in(4)) shape.in_channels = 512;
    check_values(shape, CPUKERN_NHWC, true);
  }
}

TEST(pointwise_layers_with_one_vector_of_outputs) {
  FOR_CASES(60) {
    ConvShape shape = plain_conv(random_size(1, 3), 4 * random_size(1, 34), random_size(1, 9), PICK(4, 8, 16), 1, 0);
    shape.x.size = 2 * random_size(1, 40);
    check_case(shape, CPUKERN_NHWC);
  }
}

TEST(every_tile_size) {
  for (int pixels = 1; pixels <= 26; pixels++) FOR_CASES(6) {
      ConvShape shape =
          plain_conv(1, 4 * random_int(1, 5), 1, one_in(2) ? 8 * random_int(1, 20) : random_int(2, 150), 1, 0);
      shape.x.size = pixels;
      check_case(shape, CPUKERN_NHWC);
    }
}

// Runs a layer whose inputs, weights, scales and biases are each one value, and checks that all outputs are `want`.
static void check_uniform(ConvShape shape, cpukern_encoding from, int value, int weight, int32_t bias, float scale,
                          cpukern_encoding to, int want) {
  ConvSizes sizes = conv_sizes(&shape);
  float *scales = NEW(float, shape.out_channels);
  int32_t *biases = NEW(int32_t, shape.out_channels);
  for (int i = 0; i < shape.out_channels; i++) scales[i] = scale, biases[i] = bias;
  for (cpukern_layout layout = CPUKERN_NHWC; layout <= CPUKERN_NCHW; layout++) {
    describe("%s, layout %d, %d times %d, bias %d", conv_text(&shape), layout, value, weight, bias);
    cpukern_conv_params params = conv_params(&shape, layout);
    params.input = from, params.output = to;
    params.weights = filled_buffer(weight, sizes.weights), params.weight_scales = scales, params.bias = biases;
    int8_t *got = run_conv(&params, &shape, filled_buffer(value, sizes.input), NULL);
    CHECK_SAME(got, (int8_t *)filled_buffer(want, sizes.output), sizes.output);
  }
}

static ConvShape depthwise(ConvShape shape) { return shape.groups = shape.in_channels, shape; }

TEST(rounds_once) {
  // 7984 * 1583594044 / 2^40 is 11.499: rounding to half steps first would give 12.
  float scale = (float)ldexp(1583594044, -40);
  check_uniform(plain_conv(1, 2, 7, 70, 1, 0), PLAIN_U8, 50, 79, 84, scale, PLAIN_U8, 11);
  check_uniform(depthwise(plain_conv(1, 70, 7, 70, 1, 0)), PLAIN_U8, 100, 79, 84, scale, PLAIN_U8, 11);
}

TEST(ties_go_to_even_before_the_zero_point_is_added) {
  const int even[] = {-2, -2, 0, 0, 2, 2};
  for (int i = 0; i < 6; i++)
    check_uniform(plain_conv(1, 1, 3, 20, 1, 0), PLAIN_I8, 2 * i - 5, 1, 0, 0.5f, (cpukern_encoding){CPUKERN_I8, 1, 7},
                  even[i] + 7);
}

TEST(padding_is_the_zero_point) {
  const cpukern_encoding encodings[] = {{CPUKERN_U8, 1, 131}, {CPUKERN_I8, 1, -77}};
  for (int i = 0; i < 2; i++)
    for (int stride = 1; stride <= 3; stride++) {
      ConvShape shape = plain_conv(2, 20, 9, 20, 3, 1);
      shape.y.stride = shape.x.stride = stride;
      check_uniform(shape, encodings[i], encodings[i].zero_point, 1, 0, 1, PLAIN_I8, 0);
      check_uniform(depthwise(shape), encodings[i], encodings[i].zero_point, 1, 0, 1, PLAIN_I8, 0);
    }
}

TEST(a_bias_near_the_limit_does_not_overflow_the_sum) {
  ConvShape shape = plain_conv(1, 64, 3, 20, 1, 0);
  // (2^31 - 1 + 64 * 255 * 127) / 2^25 is 64.06.
  check_uniform(shape, PLAIN_U8, 255, 127, INT_MAX, 0x1p-25f, PLAIN_I8, 64);
  check_uniform(shape, PLAIN_U8, 255, -128, INT_MIN, 0x1p-25f, PLAIN_I8, -64);
  check_uniform(shape, PLAIN_U8, 255, 127, INT_MAX, 3e-10f, PLAIN_I8, 1);
  check_uniform(shape, PLAIN_U8, 255, 127, INT_MAX, 4, PLAIN_I8, 127);
}

TEST(extreme_products_are_exact) {
  // Each bias takes away all but 5 of the right sum.
  check_uniform(plain_conv(1, 2, 4, 20, 1, 0), PLAIN_U8, 255, 127, 5 - 64770, 1, PLAIN_I8, 5);
  check_uniform(plain_conv(1, 2, 4, 20, 1, 0), PLAIN_U8, 255, -128, 5 + 65280, 1, PLAIN_I8, 5);
  check_uniform(plain_conv(1, 64, 4, 20, 1, 0), PLAIN_I8, -128, -128, 5 - 1048576, 1, PLAIN_I8, 5);
  check_uniform(plain_conv(1, 3, 9, 20, 5, 0), PLAIN_U8, 1, 1, 0, 1, PLAIN_U8, 75);
  check_uniform(depthwise(plain_conv(1, 20, 9, 20, 3, 0)), PLAIN_U8, 255, -128, 5 + 293760, 1, PLAIN_I8, 5);
  // 7168 * 127 * -128 / 2^20 is -111.1.
  for (int size = 1; size <= 3; size++)
    check_uniform(plain_conv(1, 7168, size, 20, 1, 0), PLAIN_I8, 127, -128, 0, 0x1p-20f, PLAIN_I8, -111);
}

TEST(one_pair_of_extreme_products_among_zeros_is_exact) {
  // It moves through the steps of several blocks of panels. Each bias takes away all but 5 of the right sum.
  enum { DEPTH = 512, FILTERS = 104, SIDE = 4 };
  FOR_CASES(40) {
    ConvShape shape = plain_conv(1, DEPTH, SIDE, FILTERS, 1, 0);
    int first = 2 * (one_in(3) ? PICK(0, DEPTH / 2 - 1) : random_int(0, DEPTH / 2 - 1));
    int filter = random_int(0, FILTERS - 1), pixel = random_int(0, SIDE * SIDE - 1), weight = PICK(127, 65, -65, -128);
    describe("channel %d, filter %d, pixel %d, weight %d", first, filter, pixel, weight);
    uint8_t *input = filled_buffer(0, DEPTH * SIDE * SIDE);
    int8_t *weights = filled_buffer(0, FILTERS * DEPTH);
    int32_t *bias = filled_buffer(0, FILTERS * sizeof *bias);
    float *scales = NEW(float, FILTERS);
    for (int i = 0; i < FILTERS; i++) scales[i] = 1;
    for (int i = first; i < first + 2; i++)
      input[i * SIDE * SIDE + pixel] = 255, weights[filter * DEPTH + i] = (int8_t)weight;
    bias[filter] = 5 - 510 * weight;
    cpukern_conv_params params = conv_params(&shape, CPUKERN_NHWC);
    params.input = PLAIN_U8, params.output = PLAIN_I8;
    params.weights = weights, params.weight_scales = scales, params.bias = bias;
    int8_t *got = run_conv(&params, &shape, input, NULL);
    CHECK_EQ(got[pixel * FILTERS + filter], 5);
  }
}

TEST(runs_of_products_that_just_fill_16_bits_are_exact) {
  // Each lane of 16 bits gets two products in a step, and reaches 2^15 after 8, 16 or 32 steps.
  ConvShape shape = plain_conv(1, 256, 4, 24, 1, 0);
  const int weights[] = {16, 8, 4, -16, -8, -4};
  for (size_t i = 0; i < COUNT_OF(weights); i++)
    for (int value = 127; value <= 129; value++)
      check_uniform(shape, PLAIN_U8, value, weights[i], 5 - 256 * value * weights[i], 1, PLAIN_I8, 5);
}

TEST_ONCE(an_input_past_4_gib) {
  if (scaled_down()) skip("too large for an emulator");
  // Only the corners are read.
  ConvShape shape = plain_conv(1, 4, 40001, 4, 1, 0);
  shape.y.stride = shape.x.stride = 40000;
  size_t bytes = (size_t)40001 * 40001 * 4;
  uint8_t *input = sparse_buffer(bytes), *output = NEW(uint8_t, 16);
  input[bytes - 1] = 9;
  for (int route = 0; route < 6; route++) {
    cpukern_conv_params params = conv_params(&shape, route % 2 ? CPUKERN_NCHW : CPUKERN_NHWC);
    params.input = route / 2 == 1 ? PLAIN_I8 : PLAIN_U8, params.output = PLAIN_U8,
    params.groups = route / 2 == 2 ? 4 : 1;
    params.weights = filled_buffer(2, 16), params.weight_scales = (float[]){1, 1, 1, 1};
    cpukern_conv *conv;
    CHECK_OK(cpukern_conv_create(&params, &conv));
    CHECK_OK(cpukern_conv_run(conv, 1, input, NULL, output, NULL));
    CHECK_EQ(output[0], 0);
    CHECK_EQ(output[15], 18);
    cpukern_conv_free(conv);
  }
}
