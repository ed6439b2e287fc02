#include "sample.h"

#include <sys/mman.h>

static Sample registered[512];
static SampleData inputs;
Sample *samples = registered;
size_t sample_count;

void register_sample(const char *name, int (*call)(const SampleData *), bool allocates) {
  CHECK(sample_count + 2 <= COUNT_OF(registered));
  registered[sample_count++] = (Sample){name, call, allocates, .large = false};
  registered[sample_count++] = (Sample){name, call, allocates, .large = true};
}

void describe_sample(const Sample *sample) { describe("%s %s", sample->large ? "large" : "small", sample->name); }

void prepare_samples(float float_scale) {
  uint64_t *words = NEW(uint64_t, SAMPLE_BYTES / 8);
  float *floats = random_floats(SAMPLE_BYTES / sizeof(float));
  for (size_t i = 0; i < SAMPLE_BYTES / 8; i++) words[i] = random_bits();
  for (size_t i = 0; i < SAMPLE_BYTES / sizeof(float); i++) floats[i] *= float_scale;
  make_read_only(words);
  make_read_only(floats);
  inputs = (SampleData){.bytes = (const int8_t *)words, .floats = floats};

  samples = mmap(NULL, sizeof registered, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  CHECK(samples != MAP_FAILED);
  memcpy(samples, registered, sizeof registered);
  IN_CHILD {
    setenv("CPUKERN_NUM_THREADS", "1", 1);
    void *out = new_buffer(SAMPLE_BYTES);
    for (Sample *sample = samples; sample < samples + sample_count; sample++) {
      describe_sample(sample);
      CHECK_OK(run_sample(sample, out));
      if (*cpukern_last_error()) FAIL("the sample was refused: %s", cpukern_last_error());
      sample->expected = digest(out, SAMPLE_BYTES);
    }
  }
}

int run_sample(const Sample *sample, void *out) {
  return sample->call(&(SampleData){inputs.bytes, inputs.floats, memset(out, 0, SAMPLE_BYTES), sample->large});
}

void check_sample(const Sample *sample, void *out) {
  CHECK_OK(run_sample(sample, out));
  if (digest(out, SAMPLE_BYTES) != sample->expected) FAIL("%s gave another result than on one thread", sample->name);
}
