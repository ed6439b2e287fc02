// What the suites of the prepared layers share.
#pragma once

#include "conv_shapes.h"

extern const ConvFeatures LAYER_FEATURES;
extern const cpukern_encoding FLOATS;

cpukern_layout random_layout(void);
// u8 or i8, with any zero point.
cpukern_encoding random_encoding(void);
ByteEncoding for_reference(cpukern_encoding encoding);
size_t element_size(cpukern_encoding encoding);

cpukern_window window_of(const ConvShape *shape);
// The geometry alone.
cpukern_conv_params conv_params(const ConvShape *shape, cpukern_layout layout);
// One filter for each channel, with maps and channels that cross the edges of strips, blocks and vectors.
ConvShape random_depthwise_conv(void);
// From groups that share a vector to groups of several panels.
ConvShape random_grouped_conv(void);
// Most of these are faster by Winograd's method.
ConvShape random_3x3_conv(void);

// For any numbers. Layers take no empty map, and read a negative number as a huge one.
Demand layer_demand(const ConvShape *shape);

// A new buffer with an NCHW tensor in `layout`. Accepts null.
void *laid_out(const void *nchw, cpukern_layout layout, size_t batch, size_t channels, size_t pixels, size_t size);
void *input_in(cpukern_layout layout, const ConvShape *shape, const void *nchw, size_t size);
void *output_in(cpukern_layout layout, const ConvShape *shape, const void *nchw, size_t size);

// Has `check` run a layer of any shape, unless creating or running it must be refused.
void check_any_conv(void (*check)(ConvShape, cpukern_layout), cpukern_encoding encoding);
// Creates a layer, runs it once and frees it. Takes NCHW tensors, and returns a new buffer in the layer's layout. Half
// of the time, a residual is passed in the output.
void *run_conv(const cpukern_conv_params *params, const ConvShape *shape, const void *input, const void *residual);
