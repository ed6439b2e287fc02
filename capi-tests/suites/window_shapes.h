// Random shapes for the suites of depthwise convolution and pooling. Each has as many groups as channels.
#pragma once

#include "conv_shapes.h"

// What an interface can express.
typedef struct {
  bool dilation, insertion, overhang;
} WindowFeatures;

// The arguments of an export, from the batch to the kernel's width, and from the pads to the last insertion.
#define WINDOW_SIZES(s) (s).batch, (s).in_channels, (s).y.size, (s).x.size, (s).y.kernel, (s).x.kernel
#define WINDOW_STEPS(s)                                                                                           \
  (s).y.pad_before, (s).y.pad_after, (s).x.pad_before, (s).x.pad_after, (s).y.stride, (s).x.stride, (s).y.insert, \
      (s).x.insert, (s).y.insert_last, (s).x.insert_last

// One image, with the same padding all round.
ConvShape plain_window(int channels, int size, int kernel, int stride, int pad);
// Tiny with any geometry, or large in one way. Also names the case.
ConvShape random_window(WindowFeatures features);
// As random_wild_conv.
ConvShape random_wild_window(WindowFeatures features);
// Random floats, among which are often NaN, infinities, -FLT_MAX and ties.
float *random_special_floats(size_t count);
// Gives each of the arguments above a bad value in turn, and calls `check_refused` with BAD_ARGUMENT set.
// `names` are those of the batch, the channels, the height and the width.
void with_each_bad_window(ConvShape *shape, const char *const names[4], void (*check_refused)(void));
extern const char *const POOLING_NAMES[4];
