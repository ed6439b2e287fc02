#include "layer_cases.h"

const ConvFeatures LAYER_FEATURES = {.groups = true, .uneven_padding = true};
const cpukern_encoding FLOATS = {.type = CPUKERN_F32};

cpukern_layout random_layout(void) { return one_in(3) ? CPUKERN_NCHW : CPUKERN_NHWC; }

cpukern_encoding random_encoding(void) {
  bool is_signed = one_in(3);
  int zero_point = !one_in(3) ? PICK(0, 0, 0, 128, 255) : random_int(0, 255);
  // Powers of two make ties.
  float scale = one_in(3) ? ldexpf(1, random_int(-6, 0)) : (float)random_size(100, 10000) * 1e-5f;
  return (cpukern_encoding){is_signed ? CPUKERN_I8 : CPUKERN_U8, scale, zero_point - (is_signed ? 128 : 0)};
}

ByteEncoding for_reference(cpukern_encoding encoding) {
  return (ByteEncoding){encoding.type == CPUKERN_I8, encoding.scale, encoding.zero_point};
}

size_t element_size(cpukern_encoding encoding) { return encoding.type == CPUKERN_F32 ? 4 : 1; }

cpukern_window window_of(const ConvShape *shape) {
  ConvAxis y = shape->y, x = shape->x;
  return (cpukern_window){.kernel = {y.kernel, x.kernel},
                          .strides = {y.stride, x.stride},
                          .dilations = {y.dilation, x.dilation},
                          .pads = {y.pad_before, x.pad_before, y.pad_after, x.pad_after}};
}

cpukern_conv_params conv_params(const ConvShape *shape, cpukern_layout layout) {
  return (cpukern_conv_params){.struct_size = sizeof(cpukern_conv_params),
                               .height = shape->y.size,
                               .width = shape->x.size,
                               .input_channels = shape->in_channels,
                               .output_channels = shape->out_channels,
                               .groups = shape->groups,
                               .window = window_of(shape),
                               .layout = layout};
}

ConvShape random_depthwise_conv(void) {
  int channels = one_in(2) ? 8 * random_size(1, 130) : random_size(1, 600), kernel = PICK(3, 3, 3, 3, 5, 5, 7, 2, 1);
  int pixels = (scaled_down() ? 20000 : 100000) / channels;
  ConvShape shape = plain_conv(random_size(1, 2), channels, 0, channels, kernel, 0);
  shape.groups = channels;
  shape.x.size = random_size(1, pixels < 300 ? pixels : 300);
  shape.y.size = random_int(1, pixels / shape.x.size < 20 ? pixels / shape.x.size : 20);
  shape.y.stride = shape.x.stride = PICK(1, 1, 1, 2, 2, 3);
  shape.y.dilation = shape.x.dilation = one_in(5) ? random_int(2, 12) : 1;
  if (one_in(6)) shape.x.kernel = random_int(1, 9);
  for (ConvAxis *axis = &shape.y; axis <= &shape.x; axis++) {
    int reach = (axis->kernel - 1) * axis->dilation;
    axis->pad_before = one_in(4) ? random_int(0, reach) : reach / 2;
    axis->pad_after = reach - axis->pad_before;
  }
  return shape;
}

ConvShape random_grouped_conv(void) {
  int channels = PICK(1, 2, 3, 4, 4, 8, 16, 24, 72), filters = one_in(2) ? channels : random_size(1, 100);
  int groups = random_size(2, 2 + (scaled_down() ? 2000 : 10000) / (channels + 4) / (filters + 4));
  if (channels == filters && channels <= 16 && !one_in(3))
    groups = 32 / channels * random_size(1, scaled_down() ? 2 : 20);
  ConvShape shape = plain_conv(random_size(1, 2), groups * channels, 0, groups * filters, PICK(1, 3, 3), 0);
  shape.groups = groups;
  for (ConvAxis *axis = &shape.y; axis <= &shape.x; axis++) {
    axis->size = random_size(1, 14), axis->stride = PICK(1, 1, 2), axis->dilation = PICK(1, 1, 1, 2, 5);
    axis->pad_before = axis->pad_after = axis->kernel / 2 * axis->dilation;
  }
  return shape;
}

ConvShape random_3x3_conv(void) {
  int channels = random_size(16, 300), filters = random_size(12, 150);
  int pixels = (scaled_down() ? 500000 : 3000000) / channels / filters + 40;
  ConvShape shape = plain_conv(random_size(1, 2), channels, 0, filters, 3, 1);
  shape.x.size = random_size(4, pixels / 4), shape.y.size = random_int(4, pixels / shape.x.size);
  for (ConvAxis *axis = &shape.y; axis <= &shape.x; axis++)
    if (one_in(3)) axis->pad_before = random_int(0, 2), axis->pad_after = random_int(0, 2);
  return shape;
}

Demand layer_demand(const ConvShape *shape) {
  Demand demand = conv_demand(shape, false);
  demand.valid &= shape->y.size > 0 && shape->x.size > 0;
  return demand;
}

void *laid_out(const void *nchw, cpukern_layout layout, size_t batch, size_t channels, size_t pixels, size_t size) {
  if (!nchw) return NULL;
  char *result = copy_buffer(nchw, batch * channels * pixels * size), *next = result;
  if (layout == CPUKERN_NCHW) return result;
  for (size_t image = 0; image < batch; image++)
    for (size_t pixel = 0; pixel < pixels; pixel++)
      for (size_t channel = 0; channel < channels; channel++, next += size)
        memcpy(next, (const char *)nchw + ((image * channels + channel) * pixels + pixel) * size, size);
  return result;
}

void *input_in(cpukern_layout layout, const ConvShape *shape, const void *nchw, size_t size) {
  return laid_out(nchw, layout, shape->batch, shape->in_channels, (size_t)shape->y.size * shape->x.size, size);
}

void *output_in(cpukern_layout layout, const ConvShape *shape, const void *nchw, size_t size) {
  size_t pixels = (size_t)ref_conv_outputs(shape->y) * ref_conv_outputs(shape->x);
  return laid_out(nchw, layout, shape->batch, shape->out_channels, pixels, size);
}

void *run_conv(const cpukern_conv_params *params, const ConvShape *shape, const void *input, const void *residual) {
  cpukern_conv *conv;
  CHECK_OK(cpukern_conv_create(params, &conv));
  size_t height, width, size = element_size(params->input);
  CHECK_OK(cpukern_conv_output_size(conv, &height, &width));
  CHECK_EQ(height, ref_conv_outputs(shape->y));
  CHECK_EQ(width, ref_conv_outputs(shape->x));

  void *source = input_in(params->layout, shape, input, size);
  void *added = output_in(params->layout, shape, residual, size);
  void *output = added && one_in(2) ? added : new_buffer(conv_sizes(shape).output * size);
  make_read_only(source);
  if (added != output) make_read_only(added);
  CHECK_OK(cpukern_conv_run(conv, shape->batch, source, added, output, NULL));
  cpukern_conv_free(conv);
  return output;
}

void check_any_conv(void (*check)(ConvShape, cpukern_layout), cpukern_encoding encoding) {
  ConvShape shape = random_wild_conv(LAYER_FEATURES);
  // A layer is made for one image, so only that decides whether it can be.
  shape.batch = 1;
  cpukern_conv_params params = conv_params(&shape, random_layout());
  params.input = params.output = encoding;
  params.weights = NOWHERE(1), params.weight_scales = NOWHERE(2), params.bias = NOWHERE(3);
  Demand demand = layer_demand(&shape);
  demand.valid &= shape.in_channels > 0 && shape.out_channels > 0, demand.outputs = 1;
  shape.batch = random_int(1, 2);
  CHECK_ANY_CALL(demand, check(shape, params.layout), cpukern_conv_create(&params, NOWHERE(4)));
}
