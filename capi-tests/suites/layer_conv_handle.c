// What a prepared convolution refuses, and what memory and threads it uses.
#include "layer_cases.h"

static cpukern_conv_params int8_params(const ConvShape *shape, cpukern_layout layout) {
  cpukern_conv_params params = conv_params(shape, layout);
  float *scales = NEW(float, shape->out_channels);
  for (int i = 0; i < shape->out_channels; i++) scales[i] = 0.001f;
  params.input = params.output = (cpukern_encoding){CPUKERN_U8, 0.5f, 3};
  params.weights = RANDOM(int8_t, conv_sizes(shape).weights), params.weight_scales = scales;
  return params;
}

static cpukern_conv *created(cpukern_conv_params params) {
  cpukern_conv *conv;
  CHECK_OK(cpukern_conv_create(&params, &conv));
  return conv;
}

TEST_ONCE(creation_names_the_bad_field) {
  ConvShape shape = plain_conv(1, 6, 5, 4, 3, 1);
  const cpukern_conv_params good = int8_params(&shape, CPUKERN_NHWC);
  cpukern_conv **conv = NEW(cpukern_conv *, 1);
#define CHECK_BAD(change, message)                         \
  do {                                                     \
    cpukern_conv_params p = good;                          \
    change;                                                \
    CHECK_REFUSED(cpukern_conv_create(&p, conv), message); \
  } while (0)
  CHECK_REFUSED(cpukern_conv_create(NULL, conv), "params is null");
  CHECK_REFUSED(cpukern_conv_create(&good, NULL), "conv is null");
  CHECK_BAD(p.struct_size = 0, "struct_size is 0");
  CHECK_BAD(p.layout = (cpukern_layout)-7, "layout is -7");
  CHECK_BAD(p.height = 0, "height is 0");
  CHECK_BAD(p.width = SIZE_MAX, "width");
  CHECK_BAD(p.height = p.width = (size_t)1 << 40, "the size of input");
  CHECK_BAD(p.input_channels = 0, "input_channels is 0");
  CHECK_BAD(p.output_channels = 0, "output_channels is 0");
  CHECK_BAD(p.groups = 0, "groups is 0");
  CHECK_BAD(p.groups = 3, "groups is 3");
  CHECK_BAD(p.window.kernel[1] = 0, "window.kernel is [3, 0]");
  CHECK_BAD(p.window.kernel[0] = 8, "kernel height of 8");
  CHECK_BAD(p.window.strides[0] = 0, "window.strides is [0, 1]");
  CHECK_BAD(p.window.dilations[1] = SIZE_MAX, "window.dilations");
  CHECK_BAD(p.window.pads[2] = (size_t)-1, "window.pads");
  CHECK_BAD(p.input.type = (cpukern_dtype)99, "input.type is 99");
  CHECK_BAD(p.input.type = CPUKERN_F16, "input.type is f16");
  CHECK_BAD(p.output.type = CPUKERN_F32, "output.type is f32");
  CHECK_BAD(p.input.scale = 0, "input.scale is 0");
  CHECK_BAD(p.output.scale = NAN, "output.scale is NaN");
  CHECK_BAD(p.output.scale = 1e-38f, "weight_scales[0] / output.scale");
  CHECK_BAD(p.input.zero_point = 256, "input.zero_point is 256");
  CHECK_BAD(p.output.zero_point = -1, "output.zero_point is -1");
  CHECK_BAD(p.residual = ((cpukern_encoding){CPUKERN_I8, 1, 128}), "residual.zero_point is 128");
  CHECK_BAD(p.residual = ((cpukern_encoding){CPUKERN_U8, -1, 0}), "residual.scale is -1");
  CHECK_BAD(p.residual = ((cpukern_encoding){CPUKERN_U8, 1e38f, 0}), "residual.scale / output.scale");
  CHECK_BAD(p.residual = ((cpukern_encoding){CPUKERN_F32, 1, 0}), "residual.type is f32");
  CHECK_BAD((p.clamp = true, p.output_min = 1), "output_min is 1");
  CHECK_BAD((p.clamp = true, p.output_max = NAN), "output_max is NaN");
  CHECK_BAD(p.weights = NULL, "weights is null");
  CHECK_BAD(p.weight_scales = NULL, "weight_scales is null");
  const float bad_scales[] = {1, 1, INFINITY, 1};
  CHECK_BAD(p.weight_scales = bad_scales, "weight_scales[2] is inf");
  CHECK_BAD(p.bias = (const char *)bad_scales + 1, "bias");
  const void *heavy = filled_buffer(0x80, 4 * 9 * 8000);
  CHECK_BAD((p.input_channels = 8000, p.weights = heavy), "overflows 32 bits");
}

// Whatever the map, the window and the encodings are, a layer is refused or is small, and can run an empty batch.
PROPERTY(any_parameters) {
  FOR_CASES(500) {
    ConvShape shape = one_in(4)   ? random_3x3_conv()
                      : one_in(3) ? random_depthwise_conv()
                                  : random_small_conv(LAYER_FEATURES);
    cpukern_conv_params p = int8_params(&shape, random_layout());
    if (one_in(2)) p.input = p.output = FLOATS, p.weights = random_floats(conv_sizes(&shape).weights);
    p.residual = p.output, p.clamp = one_in(2), p.output_max = 6;
    size_t *strides = p.window.strides, *dilations = p.window.dilations, *pads = p.window.pads;
    DISTORT(size_t, &p.height, &p.width, strides, strides + 1, dilations, dilations + 1, pads, pads + 1, pads + 2,
            pads + 3);
    if (one_in(4))
      DISTORT(float, &p.input.scale, &p.output.scale, &p.residual.scale, &p.output_min, &p.output_max,
              (float *)p.weight_scales);
    if (one_in(4))
      DISTORT(int, (int *)&p.layout, (int *)&p.output.type, (int *)&p.residual.type, &p.input.zero_point,
              &p.output.zero_point, &p.residual.zero_point);
    describe("%s, now %zux%zu, stride %zux%zu, dilation %zux%zu, pads %zu %zu %zu %zu, layout %d, type %d",
             conv_text(&shape), p.height, p.width, strides[0], strides[1], dilations[0], dilations[1], pads[0], pads[1],
             pads[2], pads[3], p.layout, p.input.type);
    cpukern_conv *conv = NULL;
    size_t before = heap_bytes();
    if (cpukern_conv_create(&p, &conv) == CPUKERN_ERR_INVALID_ARGUMENT) {
      CHECK(conv == NULL);
      continue;
    }
    if (!conv) FAIL("%s", cpukern_last_error());
    CHECK_AT_MOST(heap_bytes() - before, 16 * MIB);
    CHECK_OK(cpukern_conv_run(conv, 0, NOWHERE(1), NULL, NOWHERE(2), NULL));
    CHECK_EQ(cpukern_conv_run(conv, SIZE_MAX - (size_t)random_size(0, 1 << 30), NOWHERE(1), NULL, NOWHERE(2), NULL),
             CPUKERN_ERR_INVALID_ARGUMENT);
    cpukern_conv_free(conv);
  }
}

TEST_ONCE(a_call_names_the_bad_argument) {
  ConvShape shape = plain_conv(1, 4, 5, 4, 3, 1);
  cpukern_conv_params params = int8_params(&shape, CPUKERN_NHWC);
  cpukern_conv *bytes = created(params);
  params.input = params.output = FLOATS, params.weights = random_floats(144);
  cpukern_conv *floats = created(params);
  char *input = NEW(char, 404), *output = NEW(char, 404);
  size_t *size = NEW(size_t, 1);
  CHECK_REFUSED(cpukern_conv_run(NULL, 1, input, NULL, output, NULL), "conv is null");
  CHECK_REFUSED(cpukern_conv_run(bytes, 1, NULL, NULL, output, NULL), "input is null");
  CHECK_REFUSED(cpukern_conv_run(bytes, 1, input, NULL, NULL, NULL), "output is null");
  CHECK_REFUSED(cpukern_conv_run(bytes, SIZE_MAX, input, NULL, output, NULL), "overflows");
  CHECK_REFUSED(cpukern_conv_run(bytes, 1, input, NULL, input + 99, NULL), "overlaps input");
  CHECK_REFUSED(cpukern_conv_run(bytes, 1, input, output, output, NULL), "residual.scale");
  CHECK_REFUSED(cpukern_conv_run(bytes, 1, input, NULL, output, &(cpukern_threads){0}), "threads");
  CHECK_REFUSED(cpukern_conv_run(floats, 1, input, output + 4, output, NULL), "residual");
  CHECK_REFUSED(cpukern_conv_run(floats, 1, input + 1, NULL, output, NULL), "input is 0x");
  CHECK_REFUSED(cpukern_conv_run(floats, 1, input, input + 1, output, NULL), "residual is 0x");
  CHECK_REFUSED(cpukern_conv_run(floats, 1, input, NULL, output + 2, NULL), "output is 0x");
  CHECK_REFUSED(cpukern_conv_output_size(NULL, size, size), "conv is null");
  CHECK_REFUSED(cpukern_conv_output_size(bytes, size, NULL), "width is null");
  CHECK_OK(cpukern_conv_run(bytes, 0, NULL, NULL, NULL, NULL));
  cpukern_conv_free(bytes), cpukern_conv_free(floats), cpukern_conv_free(NULL);
}

TEST(a_layer_holds_little_more_than_its_weights_and_runs_without_allocating) {
  const ConvShape shapes[] = {plain_conv(1, 64, 6, 64, 3, 1), plain_conv(1, 256, 6, 128, 1, 0),
                              plain_conv(1, 96, 6, 576, 1, 0)};
  for (size_t i = 0; i < 2 * COUNT_OF(shapes); i++) {
    const ConvShape *shape = &shapes[i / 2];
    describe("%s, layout %zu", conv_text(shape), i % 2);
    ConvSizes sizes = conv_sizes(shape);
    cpukern_conv_params params = int8_params(shape, (cpukern_layout)(i % 2));
    void *input = RANDOM(int8_t, sizes.input), *output = NEW(int8_t, sizes.output);
    size_t before = heap_bytes();
    cpukern_conv *conv = created(params);
    size_t held = heap_bytes() - before;
    CHECK_AT_MOST(held, sizes.weights * 6 / 5);
    CHECK_OK(cpukern_conv_run(conv, 1, input, NULL, output, cpukern_calling_thread()));
    before = allocations();
    CHECK_OK(cpukern_conv_run(conv, 1, input, NULL, output, cpukern_calling_thread()));
    CHECK_EQ(allocations(), before);
    before = heap_bytes();
    cpukern_conv_free(conv);
    CHECK_EQ(before - heap_bytes(), held);
  }
}

static void convolve_once(const ConvShape *shape) {
  ConvSizes sizes = conv_sizes(shape);
  cpukern_conv *conv = created(int8_params(shape, CPUKERN_NHWC));
  CHECK_OK(cpukern_conv_run(conv, shape->batch, sparse_buffer(sizes.input), NULL, sparse_buffer(sizes.output), NULL));
  cpukern_conv_free(conv);
}

TEST_ONCE(scratch_is_bounded) {
  if (scaled_down()) skip("too slow for an emulator");
  ConvShape row = plain_conv(1, 2, 1, 2, 3, 1), dilated = plain_conv(1, 1024, 65, 16, 3, 36);
  row.x.size = 3000000, dilated.y.dilation = dilated.x.dilation = 36;
  ConvShape shapes[] = {row, dilated, plain_conv(1, 3, 2000, 4, 7, 3), plain_conv(20000, 16, 4, 16, 3, 1)};
  for (size_t i = 0; i < 2 * COUNT_OF(shapes); i++) {
    ConvShape shape = shapes[i / 2];
    if (i % 2) shape.groups = shape.out_channels = shape.in_channels;
    describe("%s", conv_text(&shape));
    WITH_BOUNDED_SCRATCH convolve_once(&shape);
  }
}

static void run_backwards(void *calls, size_t count, cpukern_task task, void *argument) {
  ++*(int *)calls;
  while (count--) task(argument, count);
}

TEST(runs_on_the_hosts_threads_with_the_same_result) {
  for (int route = 0; route < 4; route++) {
    ConvShape shape = plain_conv(1, 128, route % 2 ? 90 : 10, 128, 3, 1);
    shape.groups = route % 2 ? 128 : 1;
    describe("%s, layout %d", conv_text(&shape), route / 2);
    ConvSizes sizes = conv_sizes(&shape);
    cpukern_conv *conv = created(int8_params(&shape, (cpukern_layout)(route / 2)));
    int8_t *input = RANDOM(int8_t, sizes.input), *want = NEW(int8_t, sizes.output), *got = NEW(int8_t, sizes.output);
    int calls = 0;
    cpukern_threads host = {sizeof host, 5, run_backwards, &calls};
    CHECK_OK(cpukern_conv_run(conv, 1, input, NULL, want, cpukern_calling_thread()));
    CHECK_OK(cpukern_conv_run(conv, 1, input, NULL, got, &host));
    CHECK_SAME(got, want, sizes.output);
    CHECK_EQ(calls, 1);
    CHECK_EQ(threads_started(), 0);
    cpukern_conv_free(conv);
  }
}

typedef struct {
  const cpukern_conv *conv;
  const int8_t *input;
  int8_t *output;
} Caller;

static void *call_often(void *argument) {
  Caller *caller = argument;
  for (int i = 0; i < 10; i++) CHECK_OK(cpukern_conv_run(caller->conv, 1, caller->input, NULL, caller->output, NULL));
  return NULL;
}

TEST_ONCE(many_threads_share_one_layer) {
  ConvShape shape = plain_conv(8, 32, 14, 48, 3, 1);
  ConvSizes sizes = conv_sizes(&shape);
  cpukern_conv *conv = created(int8_params(&shape, CPUKERN_NHWC));
  int8_t *input = RANDOM(int8_t, sizes.input), *want = NEW(int8_t, sizes.output), *got = NEW(int8_t, sizes.output);
  CHECK_OK(cpukern_conv_run(conv, 8, input, NULL, want, NULL));
  Caller callers[8];
  pthread_t threads[8];
  for (int i = 0; i < 8; i++) {
    callers[i] = (Caller){conv, input + i * sizes.input / 8, got + i * sizes.output / 8};
    threads[i] = start_thread(call_often, &callers[i]);
  }
  for (int i = 0; i < 8; i++) join_thread(threads[i]);
  CHECK_SAME(got, want, sizes.output);
  cpukern_conv_free(conv);
}

// Creates, runs and frees a layer.
static int sample(const SampleData *data, cpukern_dtype type, cpukern_layout layout, int groups) {
  static const float scales[16] = {1e-3f, 2e-3f, 3e-3f, 4e-3f, 1e-3f, 2e-3f, 3e-3f, 4e-3f};
  ConvShape shape = plain_conv(1, 16, data->large ? 200 : 4, 16, 3, 1);
  shape.groups = groups;
  cpukern_conv_params params = conv_params(&shape, layout);
  const void *values = type == CPUKERN_F32 ? (const void *)data->floats : data->bytes;
  params.input = params.output = (cpukern_encoding){type, 1, 100};
  params.weights = values, params.weight_scales = scales;
  cpukern_conv *conv = NULL;
  size_t height, width;
  int status = cpukern_conv_create(&params, &conv);
  if (!status) status = cpukern_conv_output_size(conv, &height, &width);
  if (!status) status = cpukern_conv_run(conv, 1, values, NULL, data->out, NULL);
  cpukern_conv_free(conv);
  return status;
}

SAMPLE_THAT_ALLOCATES(cpukern_conv_create) { return sample(data, CPUKERN_U8, CPUKERN_NCHW, 1); }
SAMPLE_THAT_ALLOCATES(cpukern_conv_run) { return sample(data, CPUKERN_U8, CPUKERN_NHWC, 1); }
SAMPLE_THAT_ALLOCATES(cpukern_conv_output_size) { return sample(data, CPUKERN_U8, CPUKERN_NHWC, 16); }
SAMPLE_THAT_ALLOCATES(cpukern_conv_free) { return sample(data, CPUKERN_F32, CPUKERN_NHWC, 1); }
