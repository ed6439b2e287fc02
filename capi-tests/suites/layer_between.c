// Conversion of tensors, max pooling and global average pooling.
#include "layer_cases.h"

static cpukern_encoding any_encoding(void) { return one_in(3) ? FLOATS : random_encoding(); }

// Floats include the values that are hard to quantise to `steps` of a scale.
static void *random_tensor(cpukern_encoding encoding, size_t count, float step) {
  if (encoding.type != CPUKERN_F32) return RANDOM(int8_t, count);
  float *values = random_floats(count);
  const float special[] = {NAN, INFINITY, -INFINITY, FLT_MAX, -3e9f, 3e9f, -0.0f, 1e-42f};
  for (size_t i = 0; step && i < count; i++) {
    if (one_in(2)) values[i] = (float)random_int(-600, 600) * step / 2;
    if (one_in(20)) values[i] = special[random_int(0, COUNT_OF(special) - 1)];
  }
  return values;
}

static ConvShape random_maps(void) {
  ConvShape shape = plain_conv(random_size(1, 3), one_in(3) ? 3 : random_size(1, 300), random_size(1, 24), 1, 1, 0);
  shape.x.size = random_size(1, shape.in_channels < 10 ? 300 : 24), shape.out_channels = shape.in_channels;
  return shape;
}

static void check_convert(ConvShape shape) {
  cpukern_convert_tensor_params p = {sizeof p,        shape.y.size,    shape.x.size,   shape.in_channels,
                                     random_layout(), random_layout(), any_encoding(), any_encoding()};
  if (one_in(8)) p.output = p.input;
  describe("%s, layout %d to %d, type %d to %d", conv_text(&shape), p.input_layout, p.output_layout, p.input.type,
           p.output.type);
  size_t count = conv_sizes(&shape).input, size = element_size(p.output);
  const void *input = random_tensor(p.input, count, p.output.type == CPUKERN_F32 ? 1 : p.output.scale);
  int8_t *want = new_buffer(count * size), *got = new_buffer(count * size);
  for (size_t i = 0; i < count; i++) {
    float value = p.input.type == CPUKERN_F32
                      ? ((const float *)input)[i]
                      : ref_dequantize_value(((const int8_t *)input)[i], for_reference(p.input));
    if (p.output.type == CPUKERN_F32)
      ((float *)want)[i] = value;
    else
      want[i] = ref_quantize_value(value, for_reference(p.output));
  }
  const void *source = input_in(p.input_layout, &shape, input, element_size(p.input));
  make_read_only(source);
  CHECK_OK(cpukern_convert_tensor(&p, shape.batch, source, got, NULL));
  CHECK_SAME(got, (int8_t *)input_in(p.output_layout, &shape, want, size), count * size);
}

PROPERTY(convert_random_tensors) { FOR_CASES(300) check_convert(random_maps()); }

static float *as_floats(const void *tensor, cpukern_encoding encoding, size_t count) {
  if (encoding.type == CPUKERN_F32) return COPY((const float *)tensor, count);
  float *values = NEW(float, count);
  ByteEncoding plain = {encoding.type == CPUKERN_I8, 1, 0};
  for (size_t i = 0; i < count; i++) values[i] = ref_dequantize_value(((const int8_t *)tensor)[i], plain);
  return values;
}

static void check_max_pool(ConvShape shape) {
  shape.out_channels = shape.in_channels;
  cpukern_encoding encoding = any_encoding();
  cpukern_max_pool_params p = {sizeof p,          shape.y.size,    shape.x.size, shape.in_channels,
                               window_of(&shape), random_layout(), encoding.type};
  describe("%s, layout %d, type %d", conv_text(&shape), p.layout, p.type);
  ConvSizes sizes = conv_sizes(&shape);
  const void *input = random_tensor(encoding, sizes.input, 1);
  float *want = NEW(float, sizes.output), lowest = p.type == CPUKERN_F32 ? -INFINITY : p.type == CPUKERN_I8 ? -128 : 0;
  ref_layer_max_pool(&shape, as_floats(input, encoding, sizes.input), lowest, want);
  void *source = input_in(p.layout, &shape, input, element_size(encoding));
  void *got = new_buffer(sizes.output * element_size(encoding));
  make_read_only(source);
  CHECK_OK(cpukern_max_pool(&p, shape.batch, source, got, NULL));
  CHECK_SAME_VALUES(as_floats(got, encoding, sizes.output), output_in(p.layout, &shape, want, 4), sizes.output);
}

PROPERTY(max_pool_small_shapes) { FOR_CASES(300) check_max_pool(random_small_conv(LAYER_FEATURES)); }

PROPERTY(max_pool_stretched_shapes) { FOR_CASES(100) check_max_pool(random_stretched_conv(LAYER_FEATURES)); }

PROPERTY(max_pool_large_shapes) { FOR_CASES(60) check_max_pool(random_depthwise_conv()); }

static void check_average(ConvShape shape) {
  cpukern_encoding from = any_encoding(), to = from.type == CPUKERN_F32 || one_in(2) ? from : random_encoding();
  cpukern_global_average_pool_params p = {
      sizeof p, random_layout(), shape.y.size, shape.x.size, shape.in_channels, from, to};
  describe("%s, layout %d, type %d to %d", conv_text(&shape), p.layout, from.type, to.type);
  size_t pixels = p.height * p.width, planes = shape.batch * p.channels;
  const void *input = random_tensor(from, planes * pixels, 0);
  void *source = input_in(p.layout, &shape, input, element_size(from)), *got = new_buffer(planes * element_size(to));
  make_read_only(source);
  CHECK_OK(cpukern_global_average_pool(&p, shape.batch, source, got, NULL));
  for (size_t plane = 0; plane < planes; plane++) {
    if (from.type != CPUKERN_F32) {
      const int8_t *bytes = (const int8_t *)input + plane * pixels;
      CHECK_EQ(((int8_t *)got)[plane], ref_average_of_bytes(bytes, pixels, for_reference(from), for_reference(to)));
      continue;
    }
    double sum = 0;
    for (size_t i = 0; i < pixels; i++) sum += ((const float *)input)[plane * pixels + i];
    CHECK(fabs(((float *)got)[plane] - sum / (double)pixels) < 1e-5);
  }
}

PROPERTY(global_average_of_random_tensors) { FOR_CASES(200) check_average(random_maps()); }

TEST(a_large_average_does_not_drift) {
  FOR_CASES(4) {
    cpukern_global_average_pool_params p = {sizeof p, random_layout(), 700, 1001, random_int(1, 2), FLOATS, FLOATS};
    describe("%zu channels, layout %d", p.channels, p.layout);
    float *input = NEW(float, 700 * 1001 * p.channels), *got = NEW(float, p.channels);
    for (size_t i = 0; i < 700 * 1001 * p.channels; i++) input[i] = 0.1f;
    CHECK_OK(cpukern_global_average_pool(&p, 1, input, got, NULL));
    for (size_t i = 0; i < p.channels; i++) CHECK(fabsf(got[i] - 0.1f) < 3e-6f);
  }
}

TEST(an_average_does_not_depend_on_its_batch) {
  FOR_CASES(20) {
    cpukern_global_average_pool_params p = {
        sizeof p, random_layout(), random_size(1, 30), random_size(1, 30), random_size(1, 40), FLOATS, FLOATS};
    describe("%zux%zux%zu, layout %d", p.height, p.width, p.channels, p.layout);
    float *input = random_floats(37 * p.height * p.width * p.channels), *alone = NEW(float, p.channels),
          *among = NEW(float, 37 * p.channels);
    CHECK_OK(cpukern_global_average_pool(&p, 1, input, alone, NULL));
    CHECK_OK(cpukern_global_average_pool(&p, 37, input, among, NULL));
    CHECK_SAME(among, alone, p.channels);
  }
}

PROPERTY(max_pool_with_any_arguments) {
  FOR_CASES(300) {
    ConvShape s = random_wild_conv((ConvFeatures){.uneven_padding = true});
    s.out_channels = s.in_channels, s.groups = s.in_channels ? s.in_channels : 1;
    int layout = random_layout(), type = any_encoding().type;
    if (one_in(8)) DISTORT(int, &layout, &type);
    cpukern_max_pool_params p = {sizeof p, s.y.size, s.x.size, s.in_channels, window_of(&s), layout, type};
    Demand demand = layer_demand(&s);
    demand.valid &= (unsigned)layout < 2 && (type == CPUKERN_F32 || type == CPUKERN_U8 || type == CPUKERN_I8);
    CHECK_ANY_CALL(demand, check_max_pool(s), cpukern_max_pool(&p, s.batch, NOWHERE(1), NOWHERE(2), NULL));
  }
}

PROPERTY(maps_of_any_size) {
  FOR_CASES(200) {
    size_t n = random_size(1, 3), c = random_size(1, 40), h = random_size(1, 12), w = random_size(1, 12);
    DISTORT(size_t, &n, &c, &h, &w);
    describe("%zux%zux%zux%zu", n, c, h, w);
    ConvShape shape = plain_conv((int)n, (int)c, (int)h, (int)c, 1, 0);
    shape.x.size = (int)w;
    double count = (double)n * c * h * w;
    cpukern_encoding encoding = any_encoding();
    cpukern_convert_tensor_params convert = {sizeof convert, h, w, c, random_layout(), random_layout(), encoding,
                                             any_encoding()};
    CHECK_ANY_CALL(((Demand){true, count, count, 20 * count}), check_convert(shape),
                   cpukern_convert_tensor(&convert, n, NOWHERE(1), NOWHERE(2), NULL));
    cpukern_global_average_pool_params average = {sizeof average, random_layout(), h, w, c, encoding, encoding};
    CHECK_ANY_CALL(((Demand){h && w, (double)n * c, count, 20 * count}), check_average(shape),
                   cpukern_global_average_pool(&average, n, NOWHERE(1), NOWHERE(2), NULL));
  }
}

TEST_ONCE(refusals) {
  char *input = NEW(char, 404), *output = NEW(char, 404);
  const cpukern_encoding bytes = {CPUKERN_U8, 1, 0};
  const cpukern_convert_tensor_params convert = {sizeof convert, 5, 5, 4, CPUKERN_NCHW, CPUKERN_NHWC, FLOATS, bytes};
  const cpukern_max_pool_params max = {sizeof max, 5, 5, 4, {{2, 2}, {2, 2}, {1, 1}, {0}}, CPUKERN_NHWC, CPUKERN_F32};
  const cpukern_global_average_pool_params average = {sizeof average, CPUKERN_NHWC, 5, 5, 4, bytes, bytes};
#define CHECK_BAD(name, good, change, message)                          \
  do {                                                                  \
    cpukern_##name##_params p = good;                                   \
    change;                                                             \
    CHECK_REFUSED(cpukern_##name(&p, 1, input, output, NULL), message); \
  } while (0)
#define CHECK_BAD_ARGUMENTS(name, good)                                               \
  CHECK_BAD(name, good, p.struct_size = 3, "struct_size is 3");                       \
  CHECK_BAD(name, good, p.channels = SIZE_MAX / 4, "overflows");                      \
  CHECK_REFUSED(cpukern_##name(NULL, 1, input, output, NULL), "params is null");      \
  CHECK_REFUSED(cpukern_##name(&good, 1, NULL, output, NULL), "input is null");       \
  CHECK_REFUSED(cpukern_##name(&good, 1, input, NULL, NULL), "output is null");       \
  CHECK_REFUSED(cpukern_##name(&good, 1, input, input + 96, NULL), "overlaps input"); \
  CHECK_OK(cpukern_##name(&good, 0, NULL, NULL, NULL))
  CHECK_BAD_ARGUMENTS(convert_tensor, convert);
  CHECK_BAD_ARGUMENTS(max_pool, max);
  CHECK_BAD_ARGUMENTS(global_average_pool, average);
  CHECK_REFUSED(cpukern_convert_tensor(&convert, 1, input + 1, output, NULL), "input is 0x");
  CHECK_BAD(convert_tensor, convert, p.output_layout = (cpukern_layout)2, "output_layout is 2");
  CHECK_BAD(convert_tensor, convert, p.input.type = CPUKERN_I32, "input.type is i32");
  CHECK_BAD(convert_tensor, convert, p.output.scale = INFINITY, "output.scale is inf");
  CHECK_BAD(max_pool, max, p.type = CPUKERN_BF16, "type is bf16");
  CHECK_BAD(max_pool, max, p.window.strides[1] = 0, "window.strides is [2, 0]");
  CHECK_BAD(max_pool, max, p.window.kernel[1] = 6, "kernel width of 6");
  CHECK_BAD(global_average_pool, average, p.width = 0, "width is 0");
  CHECK_BAD(global_average_pool, average, p.height = p.width = 3000, "2^23 pixels");
  CHECK_BAD(global_average_pool, average, p.output = FLOATS, "output.type is f32");
  CHECK_BAD(global_average_pool, average, p.input.zero_point = -1, "input.zero_point is -1");
}

SAMPLE(cpukern_convert_tensor) {
  size_t side = data->large ? 500 : 6;
  cpukern_convert_tensor_params p = {sizeof p,     side,         side,   3,
                                     CPUKERN_NCHW, CPUKERN_NHWC, FLOATS, {CPUKERN_U8, 0.1f, 9}};
  return cpukern_convert_tensor(&p, 1, data->floats, data->out, NULL);
}

SAMPLE(cpukern_max_pool) {
  size_t side = data->large ? 240 : 6;
  cpukern_max_pool_params p = {sizeof p,     side,      side, 64, {{3, 3}, {2, 2}, {1, 1}, {1, 1, 1, 1}},
                               CPUKERN_NHWC, CPUKERN_U8};
  return cpukern_max_pool(&p, 1, data->bytes, data->out, NULL);
}

SAMPLE(cpukern_global_average_pool) {
  cpukern_global_average_pool_params p = {sizeof p, CPUKERN_NHWC, 7, 7, 100, FLOATS, FLOATS};
  return cpukern_global_average_pool(&p, data->large ? 200 : 1, data->floats, data->out, NULL);
}
