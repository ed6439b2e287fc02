#include "window_shapes.h"

const char *const POOLING_NAMES[4] = {"input_n", "input_c", "input_h", "input_w"};

ConvShape plain_window(int channels, int size, int kernel, int stride, int pad) {
  ConvShape shape = plain_conv(1, channels, size, channels, kernel, pad);
  shape.groups = channels;
  shape.y.stride = shape.x.stride = stride;
  return shape;
}

static ConvShape random_layer(void) {
  int kernel = PICK(1, 2, 2, 3, 3, 3, 5, 7);
  ConvShape s =
      plain_window(random_size(1, 40), random_size(3, 40), kernel, PICK(1, 1, 2, 2, 3), one_in(3) ? 0 : kernel / 2);
  switch (random_int(0, 8)) {
    case 0:  // Many small maps.
      s.in_channels = random_size(30, 700), s.y.size = s.x.size = PICK(2, 4, 7, 7, 8, 14);
      break;
    case 1:  // A large map.
      s.in_channels = random_int(1, 3), s.y.size = random_int(50, 230), s.x.size = random_int(50, 230);
      break;
    case 2:  // Wide rows, or a tall column.
      s.in_channels = random_int(1, 3), s.y.size = random_int(1, 9), s.x.size = random_size(200, 5000);
      if (one_in(4)) s.y.size = s.x.size, s.x.size = random_int(1, 3);
      break;
    case 3:  // Global pooling.
      s = plain_window(random_size(1, 300), 1, 1, PICK(1, 7), 0);
      s.y.size = s.y.kernel = random_size(1, 30), s.x.size = s.x.kernel = random_size(1, 70);
      break;
    case 4:  // Long windows, far apart.
      s.y.kernel = random_size(1, 20), s.x.kernel = random_size(4, 90);
      s.y.stride = random_int(1, s.y.kernel + 2), s.x.stride = random_int(1, s.x.kernel + 2);
      s.y.size = random_int(1, 50), s.x.size = random_int(1, 200);
      break;
    case 5:  // Long windows that overlap.
      s = plain_window(random_size(1, 8), random_int(5, 24), PICK(9, 13), 1, PICK(4, 6));
      break;
    case 6:  // Enough planes to give each a lane, in several bands.
      s.in_channels = random_int(8, 70), s.y.size = random_size(5, 60), s.x.size = random_size(5, 60);
      s.x.kernel = PICK(s.x.kernel, 4, 5, 7), s.x.stride = PICK(1, s.x.stride);
      break;
  }
  s.batch = one_in(4) ? random_int(2, 3) : 1;
  if (one_in(8)) s.y.dilation = s.x.dilation = PICK(2, 3, 4, 12);
  if (one_in(8)) s.y.insert = s.x.insert = PICK(1, 1, 2, 3);
  if (one_in(8)) s.y.pad_before = s.x.pad_before = 0;
  return s;
}

static ConvAxis limited(ConvAxis axis, WindowFeatures features) {
  if (!features.dilation) axis.dilation = 1;
  if (!features.insertion) axis.insert = axis.insert_last = 0;
  if (features.overhang && one_in(16)) {
    axis.stride += axis.dilation;
    while (ref_conv_slack(axis) >= 0) axis.kernel++;
  }
  while (ref_conv_slack(axis) <= (features.overhang ? -axis.stride : -1)) axis.pad_after++;
  return axis;
}

ConvShape random_window(WindowFeatures features) {
  for (bool small = !one_in(3);;) {
    ConvShape s = small ? random_small_conv((ConvFeatures){.insertion = true, .uneven_padding = true}) : random_layer();
    s.groups = s.out_channels = s.in_channels;
    s.y = limited(s.y, features), s.x = limited(s.x, features);
    // The reference's time sets the limit.
    if ((double)conv_sizes(&s).output * s.y.kernel * s.x.kernel > 1e6) continue;
    describe("%s", conv_text(&s));
    return s;
  }
}

ConvShape random_wild_window(WindowFeatures features) {
  ConvShape s = random_wild_conv((ConvFeatures){.insertion = features.insertion, .uneven_padding = true});
  s.out_channels = s.in_channels, s.groups = s.in_channels ? s.in_channels : 1;
  if (!features.dilation) s.y.dilation = s.x.dilation = 1;
  describe("%s", conv_text(&s));
  return s;
}

float *random_special_floats(size_t count) {
  const float special[] = {NAN, INFINITY, -INFINITY, -FLT_MAX, 1, 1, -1, -1};
  float *values = random_floats(count);
  int rarity = PICK(1, 3, 50);
  bool negative = one_in(3);
  for (size_t i = 0; i < count; i++) {
    if (one_in(rarity)) values[i] = special[random_int(0, COUNT_OF(special) - 1)];
    if (negative) values[i] = -fabsf(values[i]);
  }
  return values;
}

void with_each_bad_window(ConvShape *s, const char *const names[4], void (*check_refused)(void)) {
  const struct {
    int *field;
    const char *name;
    int value;
  } faults[] = {
      {&s->batch, names[0], -1},
      {&s->in_channels, names[1], -2},
      {&s->y.size, names[2], -3},
      {&s->x.size, names[3], INT_MIN},
      {&s->y.kernel, "kh", 0},
      {&s->x.kernel, "kw", -1},
      {&s->y.stride, "stride_h", 0},
      {&s->x.stride, "stride_w", -1},
      {&s->y.pad_before, "pad_h_t", -1},
      {&s->y.pad_after, "pad_h_b", -1},
      {&s->x.pad_before, "pad_w_l", -1},
      {&s->x.pad_after, "pad_w_r", -1},
      {&s->y.insert, "ins_h", -1},
      {&s->x.insert, "ins_w", -1},
      {&s->y.insert_last, "ins_h_last", -1},
      {&s->x.insert_last, "ins_w_last", -1},
  };
  for (size_t i = 0; i < COUNT_OF(faults); i++)
    WITH_BAD(*faults[i].field, faults[i].name, faults[i].value) check_refused();
}
