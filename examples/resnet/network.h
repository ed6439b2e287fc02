// Runs a network that network.py wrote, on prepared layers. Any failure prints its reason and ends the program.
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { IMAGE_SIZE = 224, CLASSES = 1000 };

typedef struct Network Network;

// `file` is aligned for floats, and is not needed afterwards. Its contents are trusted.
Network *network_create(const char *file, size_t bytes);
// From one NCHW image with three channels to a logit for each class.
void network_run(Network *network, const float *image, float *logits);
void network_free(Network *network);

#ifdef __cplusplus
}
#endif
