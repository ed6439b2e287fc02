// The registered sample calls, for the suites that put all of them through one trial.
#pragma once

#include "harness.h"

// A sample at one of its two sizes.
typedef struct {
  const char *name;
  int (*call)(const SampleData *);
  bool allocates, large;
  // The digest of its output on one thread of an undisturbed process.
  uint64_t expected;
} Sample;

// Makes the inputs, with the floats multiplied by `float_scale`, and finds each expected digest. It does so in a child
// process, so this one has still not called the library.
void prepare_samples(float float_scale);

extern Sample *samples;
extern size_t sample_count;
#define FOR_SAMPLES(sample) \
  for (const Sample *sample = samples; sample < samples + sample_count && (describe_sample(sample), true); sample++)
void describe_sample(const Sample *sample);

// Zeroes `out`, which has SAMPLE_BYTES bytes, and makes the call.
int run_sample(const Sample *sample, void *out);
// Also checks the status and the output. Any thread may call it.
void check_sample(const Sample *sample, void *out);
