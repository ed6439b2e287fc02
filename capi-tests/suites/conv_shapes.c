#include "conv_shapes.h"

static ConvAxis plain_axis(int size, int kernel, int pad) {
  return (ConvAxis){.size = size, .kernel = kernel, .dilation = 1, .stride = 1, .pad_before = pad, .pad_after = pad};
}

ConvShape plain_conv(int batch, int in_channels, int size, int out_channels, int kernel, int pad) {
  ConvAxis axis = plain_axis(size, kernel, pad);
  return (ConvShape){batch, in_channels, out_channels, 1, axis, axis};
}

// Changes each property of a plain axis with odds of one in `rarity`, then pads it until the kernel fits.
static ConvAxis vary(ConvAxis axis, int rarity, ConvFeatures features) {
  if (one_in(rarity)) axis.stride = one_in(8) ? random_int(5, 20) : random_int(2, 4);
  if (one_in(rarity)) axis.dilation = one_in(8) ? random_int(4, 12) : random_int(2, 3);
  if (one_in(rarity)) axis.pad_before = axis.pad_after = random_size(0, 9);
  if (features.uneven_padding && one_in(rarity)) axis.pad_after = random_size(0, 9);
  if (features.insertion && one_in(rarity + 1)) axis.insert = random_int(1, 3);
  if (features.insertion && one_in(rarity + 1)) axis.insert_last = random_int(1, 3);
  while (ref_conv_slack(axis) < 0) {
    axis.pad_before++;
    axis.pad_after += !features.uneven_padding || one_in(2);
  }
  return axis;
}

static ConvShape with_groups(ConvShape shape, int groups) {
  shape.groups = groups;
  shape.in_channels *= groups;
  shape.out_channels *= groups;
  return shape;
}

ConvShape random_small_conv(ConvFeatures features) {
  ConvShape shape = {.batch = random_size(1, 4), .in_channels = random_size(1, 12), .out_channels = random_size(1, 20)};
  shape.y = vary(plain_axis(random_size(1, 10), random_size(1, 5), 0), 2, features);
  shape.x = vary(plain_axis(random_size(1, 24), random_size(1, 5), 0), 2, features);
  return with_groups(shape, features.groups && one_in(3) ? random_int(2, 5) : 1);
}

static ConvShape random_layer(ConvFeatures features) {
  int kernel = PICK(1, 1, 3, 3, 3, 2, 5, 7), size = random_size(3, 30), groups = 1;
  ConvShape shape = plain_conv(random_size(1, 3), random_size(1, 70), size, random_size(1, 70), kernel, kernel / 2);
  switch (random_int(0, 7)) {
    case 0:  // Deep.
      shape.in_channels = random_size(300, 9000) / (kernel * kernel);
      shape.y.size = shape.x.size = random_int(2, 9);
      break;
    case 1:  // A large map.
      shape.y.size = random_int(28, 70), shape.x.size = random_int(28, 70);
      break;
    case 2:  // A first layer.
      shape.in_channels = PICK(1, 3, 3, 4), shape.y.size = shape.x.size = random_int(30, 120);
      shape.y.stride = shape.x.stride = PICK(1, 2, 2, 4);
      break;
    case 3:  // A fully connected layer in disguise.
      shape = plain_conv(random_size(1, 40), random_size(1, 2500), 1, random_size(1, 600), 1, 0);
      break;
    case 4:  // Wide rows, or one tall column.
      shape.y.size = random_int(1, 3), shape.x.size = random_size(60, 3000);
      if (one_in(4)) shape.y.size = shape.x.size, shape.x.size = 1;
      break;
    case 5:  // Many small maps.
      shape.batch = random_int(4, 40), shape.y.size = shape.x.size = random_int(2, 8);
      break;
    case 6:  // Many filters.
      shape.out_channels = random_size(64, 1100), shape.y.size = shape.x.size = PICK(4, 7, 7, 14);
      break;
    default:  // Groups, often depthwise.
      if (!features.groups) break;
      groups = random_size(2, 64), shape.in_channels = PICK(1, 1, 2, 4), shape.out_channels = PICK(1, 1, 2, 9);
  }
  if (one_in(5)) shape.y.stride = shape.x.stride = 2;
  if (one_in(10)) shape.x.kernel = random_int(1, 11);
  shape.y = vary(shape.y, 10, features);
  shape.x = vary(shape.x, 10, features);
  return with_groups(shape, groups);
}

ConvShape random_medium_conv(ConvFeatures features) {
  // The reference's time sets the limit.
  const double most_products = scaled_down() ? 2e6 : 12e6;
  for (;;) {
    ConvShape shape = random_layer(features);
    ConvSizes sizes = conv_sizes(&shape);
    if ((double)sizes.output * (double)sizes.weights / shape.out_channels <= most_products) return shape;
  }
}

// A tiny axis whose cells lie `unit` apart, so that its windows still meet the input.
static ConvAxis stretched_axis(ConvFeatures features) {
  for (;;) {
    int unit = one_in(4) ? INT_MAX / 3 : random_size(1, INT_MAX / 3);
    ConvAxis axis = plain_axis(random_size(1, 20), random_int(1, 4), unit * random_int(0, 3));
    axis.stride = one_in(8) ? INT_MAX : unit * random_int(1, 3);
    axis.dilation = one_in(3) ? 1 : unit * random_int(1, 3);
    if (features.uneven_padding) axis.pad_after = unit * random_int(0, 3);
    if (features.insertion && !one_in(3)) axis.insert = unit * random_int(1, 2) - 1;
    if (features.insertion && one_in(3)) axis.insert_last = unit;
    if (ref_conv_slack(axis) >= 0) return axis;
  }
}

ConvShape random_stretched_conv(ConvFeatures features) {
  ConvShape shape = random_small_conv(features);
  int axes = random_int(1, 3);
  if (axes & 1) shape.y = stretched_axis(features);
  if (axes & 2) shape.x = stretched_axis(features);
  return shape;
}

ConvShape random_wild_conv(ConvFeatures features) {
  ConvShape s = one_in(4) ? random_stretched_conv(features) : random_small_conv(features);
#define FIELDS(axis)                                                                                       \
  &axis.size, &axis.kernel, &axis.dilation, &axis.stride, &axis.pad_before, &axis.pad_after, &axis.insert, \
      &axis.insert_last
  DISTORT(int, &s.batch, &s.in_channels, &s.out_channels, &s.groups, FIELDS(s.y), FIELDS(s.x));
  if (!features.groups) s.groups = 1;
  for (ConvAxis *axis = &s.y; axis <= &s.x; axis++) {
    if (!features.insertion) axis->insert = axis->insert_last = 0;
    if (!features.uneven_padding) axis->pad_after = axis->pad_before;
  }
  describe("%s", conv_text(&s));
  return s;
}

// 0 if the axis is invalid.
static double checked_outputs(ConvAxis a, bool overhang) {
  if ((a.size | a.pad_before | a.pad_after | a.insert | a.insert_last) < 0) return 0;
  if (a.kernel < 1 || a.dilation < 1 || a.stride < 1) return 0;
  return ref_conv_slack(a) > (overhang ? -a.stride : -1) ? (double)(ref_conv_slack(a) / a.stride + 1) : 0;
}

Demand conv_demand(const ConvShape *s, bool overhang) {
  double rows = checked_outputs(s->y, overhang), columns = checked_outputs(s->x, overhang);
  bool valid = rows * columns > 0 && (s->batch | s->in_channels | s->out_channels) >= 0 && s->groups >= 1 &&
               s->in_channels % s->groups == 0 && s->out_channels % s->groups == 0;
  if (!valid) return (Demand){.outputs = (double)s->batch * s->out_channels};
  double outputs = rows * columns * s->batch * s->out_channels, taps = (double)s->y.kernel * s->x.kernel;
  double inputs = (double)s->batch * s->in_channels * s->y.size * s->x.size, depth = s->in_channels / s->groups;
  return (Demand){true, outputs, fmax(fmax(inputs, outputs), taps * depth * s->out_channels),
                  outputs * taps * fmax(depth, 1)};
}

ConvSizes conv_sizes(const ConvShape *s) {
  return (ConvSizes){
      .input = (size_t)s->batch * s->in_channels * s->y.size * s->x.size,
      .weights = (size_t)s->out_channels * (s->in_channels / s->groups) * s->y.kernel * s->x.kernel,
      .output = (size_t)s->batch * s->out_channels * ref_conv_outputs(s->y) * ref_conv_outputs(s->x),
  };
}

const char *conv_text(const ConvShape *s) {
  static char text[400];
  const ConvAxis *y = &s->y, *x = &s->x;
  snprintf(text, sizeof text,
           "input %dx%dx%dx%d, oc %d, groups %d, kernel %dx%d, dilation %dx%d, stride %dx%d, pads t%d b%d l%d r%d, "
           "insert %dx%d, last %dx%d",
           s->batch, s->in_channels, y->size, x->size, s->out_channels, s->groups, y->kernel, x->kernel, y->dilation,
           x->dilation, y->stride, x->stride, y->pad_before, y->pad_after, x->pad_before, x->pad_after, y->insert,
           x->insert, y->insert_last, x->insert_last);
  return text;
}

static size_t peak_heap(void (*convolve)(const ConvShape *), ConvShape shape) {
  describe("%s", conv_text(&shape));
  size_t mark = buffer_mark();
  take_peak_heap_bytes();
  convolve(&shape);
  release_buffers(mark);
  return take_peak_heap_bytes();
}

void check_conv_scratch(void (*convolve)(const ConvShape *), ConvFeatures features) {
  if (scaled_down()) skip("too slow for an emulator");
  ConvShape layers[] = {plain_conv(1, 8, 100, 4, 3, 1), plain_conv(1, 3, 150, 4, 7, 3), plain_conv(1, 16, 100, 8, 1, 0),
                        plain_conv(1, 4, 60, 4, 3, 2), plain_conv(200, 16, 4, 8, 3, 1)};
  layers[1].y.stride = layers[1].x.stride = 2;
  layers[3].y.dilation = layers[3].x.dilation = 2;
  layers[3].y.insert = layers[3].x.insert = features.insertion;
  for (size_t i = 0; i < COUNT_OF(layers); i++) IN_CHILD {
      CHECK_OK(cpukern_set_num_threads(1));
      // Blocks are cut evenly, so their size wavers.
      size_t limit = 2 * peak_heap(convolve, layers[i]) + 64 * KIB;
      ConvShape more = layers[i], taller = layers[i], wider = layers[i];
      more.batch *= 16, taller.y.size *= 16, wider.x.size *= 16;
      CHECK_AT_MOST(peak_heap(convolve, more), limit);
      CHECK_AT_MOST(peak_heap(convolve, taller), limit);
      CHECK_AT_MOST(peak_heap(convolve, wider), limit);
    }
  ConvShape longest_row = plain_conv(1, 2, 1, 1, 3, 1);
  longest_row.x.size = 3000000;
  const ConvShape largest[] = {plain_conv(1, 512, 7, 512, 3, 1), plain_conv(1, 64, 56, 256, 1, 0),
                               plain_conv(1, 3, 224, 4, 11, 5), plain_conv(1, 20000, 5, 8, 3, 1), longest_row};
  for (size_t i = 0; i < COUNT_OF(largest); i++)
    CHECK_AT_MOST(peak_heap(convolve, largest[i]), 4 * MIB * (size_t)cpukern_num_threads());
}
