// Prints the five likeliest ImageNet classes of each photo, and how long the network takes.
#include <cpukern.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "network.h"

enum { PIXELS = IMAGE_SIZE * IMAGE_SIZE, RUNS = 20 };

static void fail(const char *path, const char *reason) { fprintf(stderr, "%s: %s\n", path, reason), exit(1); }

static Network *read_network(const char *path) {
  FILE *file = fopen(path, "rb");
  if (!file || fseek(file, 0, SEEK_END) != 0) fail(path, "cannot be opened");
  size_t bytes = ftell(file);
  char *contents = malloc(bytes);
  rewind(file);
  if (!contents || fread(contents, bytes, 1, file) != 1) fail(path, "cannot be read");
  Network *network = network_create(contents, bytes);
  free(contents), fclose(file);
  return network;
}

// Normalises the colours as they were in training, into one plane each.
static void read_photo(const char *path, float *image) {
  static const float MEAN[] = {0.485f, 0.456f, 0.406f}, DEVIATION[] = {0.229f, 0.224f, 0.225f};
  static unsigned char pixels[PIXELS][3];
  FILE *file = fopen(path, "rb");
  char space;
  if (!file || fscanf(file, "P6 224 224 255%c", &space) != 1 || fread(pixels, sizeof pixels, 1, file) != 1)
    fail(path, "is not a PPM file of 224 x 224 pixels");
  fclose(file);
  for (int colour = 0; colour < 3; colour++)
    for (int i = 0; i < PIXELS; i++)
      image[colour * PIXELS + i] = (pixels[i][colour] / 255.0f - MEAN[colour]) / DEVIATION[colour];
}

static double milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e3 + now.tv_nsec * 1e-6;
}

static void print_top_five(float *logits) {
  double total = 0;
  for (int i = 0; i < CLASSES; i++) total += exp(logits[i]);
  for (int rank = 0; rank < 5; rank++) {
    int best = 0;
    for (int i = 0; i < CLASSES; i++)
      if (logits[i] > logits[best]) best = i;
    printf("  %3d %5.1f%%", best, 100 * exp(logits[best]) / total);
    logits[best] = -INFINITY;
  }
}

int main(int argc, char **argv) {
  if (argc < 3) fail("usage", "classify NETWORK PHOTO...");
  static float image[3 * PIXELS], logits[CLASSES];
  Network *network = read_network(argv[1]);
  printf("%s, %s, threads: %d\n", argv[1], cpukern_isa(), cpukern_num_threads());
  for (int photo = 2; photo < argc; photo++) {
    read_photo(argv[photo], image);
    double fastest = INFINITY;
    for (int run = 0; run < RUNS; run++) {
      double start = milliseconds();
      network_run(network, image, logits);
      fastest = fmin(fastest, milliseconds() - start);
    }
    printf("  %-14s", argv[photo]);
    print_top_five(logits);
    printf("  %6.2f ms\n", fastest);
  }
  network_free(network);
}
