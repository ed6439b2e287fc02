// Times the 53 convolutions of ResNet-50 (v1.5) on one 224x224 image, in int8, through bm_native_ref.h.
#include <bm_native_ref.h>
#include <cpukern.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

// `count` is how often the shape occurs in the network.
static const struct Layer {
  int count, in_channels, size, out_channels, kernel, stride;
} LAYERS[] = {
    {1, 3, 224, 64, 7, 2},     {1, 64, 56, 64, 1, 1},    {3, 64, 56, 64, 3, 1},    {4, 64, 56, 256, 1, 1},
    {2, 256, 56, 64, 1, 1},    {1, 256, 56, 128, 1, 1},  {1, 128, 56, 128, 3, 2},  {1, 256, 56, 512, 1, 2},
    {4, 128, 28, 512, 1, 1},   {3, 512, 28, 128, 1, 1},  {3, 128, 28, 128, 3, 1},  {1, 512, 28, 256, 1, 1},
    {1, 256, 28, 256, 3, 2},   {1, 512, 28, 1024, 1, 2}, {6, 256, 14, 1024, 1, 1}, {5, 1024, 14, 256, 1, 1},
    {5, 256, 14, 256, 3, 1},   {1, 1024, 14, 512, 1, 1}, {1, 512, 14, 512, 3, 2},  {1, 1024, 14, 2048, 1, 2},
    {3, 512, 7, 2048, 1, 1},   {2, 2048, 7, 512, 1, 1},  {2, 512, 7, 512, 3, 1},
};

// Large enough for every layer.
static int8_t input[256 * 56 * 56], weights[512 * 512 * 3 * 3], output[256 * 56 * 56];
static int16_t bias[2048];

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + now.tv_nsec * 1e-9;
}

static void convolve(const struct Layer *layer) {
  int k = layer->kernel, pad = k / 2;
  int status = native_conv_int8(input, weights, bias, output, 1, layer->in_channels, layer->size, layer->size,
                                layer->out_channels, k, k, /* dilation */ 1, 1, pad, pad, pad, pad, layer->stride,
                                layer->stride, /* insertion */ 0, 0, 0, 0, /* signed input */ 0, /* shift */ 12,
                                /* ReLU */ 1);
  if (status != BM_SUCCESS) {
    fprintf(stderr, "%s\n", cpukern_last_error());
    exit(1);
  }
}

int main(void) {
  for (size_t i = 0; i < sizeof input; i++) input[i] = (int8_t)rand();
  for (size_t i = 0; i < sizeof weights; i++) weights[i] = (int8_t)rand();

  printf("cpukern %s, instruction set %s, threads %d\n\n", cpukern_version(), cpukern_isa(), cpukern_num_threads());
  printf("count   in  size   out  kernel  stride        ms    Gop/s\n");
  double total_time = 0, total_operations = 0;
  for (const struct Layer *layer = LAYERS; layer < LAYERS + sizeof LAYERS / sizeof *LAYERS; layer++) {
    double best = 1e9;
    for (int run = 0; run < 10; run++) {
      double start = seconds();
      convolve(layer);
      double time = seconds() - start;
      if (time < best) best = time;
    }
    int side = layer->size / layer->stride, taps = layer->kernel * layer->kernel;
    double operations = 2.0 * side * side * layer->out_channels * layer->in_channels * taps;
    printf("%5d %4d %5d %5d %7d %7d %9.3f %8.1f\n", layer->count, layer->in_channels, layer->size, layer->out_channels,
           layer->kernel, layer->stride, best * 1e3, operations / best * 1e-9);
    total_time += layer->count * best;
    total_operations += layer->count * operations;
  }
  printf("\nResNet-50's convolutions: %.2f ms, %.1f Gop/s (each the best of 10 runs)\n", total_time * 1e3,
         total_operations / total_time * 1e-9);
  return 0;
}
