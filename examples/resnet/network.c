#include "network.h"

#include <cpukern.h>
#include <stdio.h>
#include <stdlib.h>

// A buffer holds the largest tensor: 112 x 112 pixels of 96 floats.
enum { MOST_LAYERS = 200, BUFFERS = 4, BUFFER_BYTES = 112 * 112 * 96 * 4 };
enum { CONVERT, CONVOLVE, MAX_POOL, AVERAGE_POOL };

typedef struct {
  int buffer;  // -1 for the image, or for no residual
  cpukern_encoding encoding;
} Tensor;

// A layer in the file. A convolution's is followed by its weights, its biases and, for int8, its scales.
typedef struct {
  int kind;
  unsigned size, input_channels, output_channels, groups, kernel, stride;
  float lowest, highest;
  Tensor input, residual, output;
} Record;

typedef struct {
  Record record;
  cpukern_conv *conv;
} Layer;

struct Network {
  _Alignas(64) char buffers[BUFFERS][BUFFER_BYTES];
  Layer layers[MOST_LAYERS];
  int count;
};

static void require(bool condition, const char *message) {
  if (!condition) fprintf(stderr, "%s\n", message), exit(1);
}

static void check(int status) {
  if (status != CPUKERN_SUCCESS) require(false, cpukern_last_error());
}

typedef struct {
  const char *next, *end;
} Reader;

static const void *take(Reader *reader, size_t bytes) {
  bytes = (bytes + 3) / 4 * 4;
  require(bytes <= (size_t)(reader->end - reader->next), "the network's file ends too soon");
  reader->next += bytes;
  return reader->next - bytes;
}

static cpukern_window window_of(const Record *record) {
  size_t kernel = record->kernel, stride = record->stride, pad = kernel / 2;
  return (cpukern_window){{kernel, kernel}, {stride, stride}, {1, 1}, {pad, pad, pad, pad}};
}

static cpukern_conv *prepare(const Record *record, Reader *reader) {
  bool floats = record->input.encoding.type == CPUKERN_F32;
  size_t filters = record->output_channels;
  size_t weights = filters * (record->input_channels / record->groups) * record->kernel * record->kernel;
  cpukern_conv_params params = {
      .struct_size = sizeof params,
      .height = record->size,
      .width = record->size,
      .input_channels = record->input_channels,
      .output_channels = filters,
      .groups = record->groups,
      .window = window_of(record),
      .layout = CPUKERN_NHWC,
      .input = record->input.encoding,
      .output = record->output.encoding,
      .clamp = true,
      .output_min = record->lowest,
      .output_max = record->highest,
  };
  if (record->residual.buffer >= 0) params.residual = record->residual.encoding;
  params.weights = take(reader, weights * (floats ? sizeof(float) : sizeof(int8_t)));
  params.bias = take(reader, filters * 4);
  if (!floats) params.weight_scales = take(reader, filters * sizeof(float));
  cpukern_conv *conv;
  check(cpukern_conv_create(&params, &conv));
  return conv;
}

Network *network_create(const char *file, size_t bytes) {
  Network *network = aligned_alloc(_Alignof(Network), sizeof(Network));
  require(network, "out of memory");
  network->count = 0;
  for (Reader reader = {file, file + bytes}; reader.next < reader.end;) {
    const Record *record = take(&reader, sizeof(Record));
    require(network->count < MOST_LAYERS && record->output.buffer < BUFFERS, "the network is too large");
    network->layers[network->count++] = (Layer){*record, record->kind == CONVOLVE ? prepare(record, &reader) : NULL};
  }
  return network;
}

static int run_layer(const Layer *layer, const void *input, const void *residual, void *output) {
  const Record *record = &layer->record;
  size_t size = record->size, channels = record->input_channels;
  cpukern_encoding from = record->input.encoding, to = record->output.encoding;
  switch (record->kind) {
    case CONVERT: {
      // The logits have one pixel, so their layout does not matter.
      cpukern_convert_tensor_params params = {sizeof params, size,         size, channels,
                                              CPUKERN_NCHW,  CPUKERN_NHWC, from, to};
      return cpukern_convert_tensor(&params, 1, input, output, NULL);
    }
    case MAX_POOL: {
      cpukern_max_pool_params params = {sizeof params,     size,         size,     channels,
                                        window_of(record), CPUKERN_NHWC, from.type};
      return cpukern_max_pool(&params, 1, input, output, NULL);
    }
    case AVERAGE_POOL: {
      cpukern_global_average_pool_params params = {sizeof params, CPUKERN_NHWC, size, size, channels, from, to};
      return cpukern_global_average_pool(&params, 1, input, output, NULL);
    }
    default:
      return cpukern_conv_run(layer->conv, 1, input, residual, output, NULL);
  }
}

static void *place_of(Network *network, Tensor tensor) {
  return tensor.buffer < 0 ? NULL : network->buffers[tensor.buffer];
}

void network_run(Network *network, const float *image, float *logits) {
  for (int i = 0; i < network->count; i++) {
    const Layer *layer = &network->layers[i];
    const void *input = i == 0 ? image : place_of(network, layer->record.input);
    void *output = i == network->count - 1 ? logits : place_of(network, layer->record.output);
    check(run_layer(layer, input, place_of(network, layer->record.residual), output));
  }
}

void network_free(Network *network) {
  for (int i = 0; i < network->count; i++) cpukern_conv_free(network->layers[i].conv);
  free(network);
}
