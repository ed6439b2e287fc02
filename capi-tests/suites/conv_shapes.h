// Random convolution shapes, shared by the suites of every convolution.
#pragma once

#include "harness.h"

// What an interface can express.
typedef struct {
  bool groups, insertion, uneven_padding;
} ConvFeatures;

typedef struct {
  size_t input, weights, output;
} ConvSizes;

// Stride 1, no dilation, and the same padding all round.
ConvShape plain_conv(int batch, int in_channels, int size, int out_channels, int kernel, int pad);
// Tiny, with any geometry: most windows touch an edge.
ConvShape random_small_conv(ConvFeatures features);
// Large in one or two ways, so as to cross the edges of tiles, blocks and threads' shares.
ConvShape random_medium_conv(ConvFeatures features);
// Small tensors, but strides, dilations, pads and insertions of up to 2^31.
ConvShape random_stretched_conv(ConvFeatures features);
// A small or a stretched one, in which a few numbers then have any value. Also names the case.
ConvShape random_wild_conv(ConvFeatures features);
// Works for any numbers. `overhang` allows a kernel to exceed the map by less than a stride.
Demand conv_demand(const ConvShape *shape, bool overhang);
// In elements.
ConvSizes conv_sizes(const ConvShape *shape);
// For describe(). The text lasts until the next call.
const char *conv_text(const ConvShape *shape);
// `convolve` runs a shape on buffers of its own. Checks that the heap stays under 4 MiB a thread, and that a larger
// batch or image takes no more of it.
void check_conv_scratch(void (*convolve)(const ConvShape *), ConvFeatures features);
