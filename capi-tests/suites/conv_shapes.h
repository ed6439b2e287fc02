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
// In elements.
ConvSizes conv_sizes(const ConvShape *shape);
// For describe(). The text lasts until the next call.
const char *conv_text(const ConvShape *shape);
