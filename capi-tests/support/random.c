// Seeded random values, from SplitMix64 or from the fuzzer.
#include "internal.h"

static uint64_t state;
static const uint8_t *choices;
static size_t choices_left;

void seed_random(uint64_t seed) { state = seed; }

// Takes up to `bytes` of the choices.
static uint64_t take_choice(size_t bytes) {
  uint64_t choice = 0;
  for (; bytes > 0 && choices_left > 0; bytes--, choices_left--) choice = choice << 8 | *choices++;
  return choice;
}

void follow_choices(const uint8_t *bytes, size_t count) {
  choices = bytes, choices_left = count;
  seed_random(take_choice(2));
}

uint64_t random_bits(void) {
  uint64_t bits = state += 0x9E3779B97F4A7C15u;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9u;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EBu;
  return bits ^ bits >> 31;
}

int random_int(int low, int high) {
  CHECK(low <= high);
  uint64_t values = (uint64_t)((int64_t)high - low + 1);
  uint64_t bits = choices_left > 0 ? take_choice(values <= 1 << 8 ? 1 : values <= 1 << 16 ? 2 : 4) : random_bits();
  return (int)(low + (int64_t)(bits % values));
}

int random_size(int low, int high) {
  CHECK(low <= high);
  int bits = random_int(1, 32 - __builtin_clz((unsigned)(high - low) | 1));
  int64_t top = low + ((int64_t)1 << bits) - 1, bottom = bits == 1 ? low : low + ((int64_t)1 << (bits - 1));
  return random_int((int)bottom, top < high ? (int)top : high);
}

bool one_in(int n) { return random_int(1, n) == 1; }

int random_flag(void) { return one_in(2) ? 0 : PICK(1, 1, 1, 2, -1, 256, INT_MIN); }

void *random_integers(size_t count, size_t size) {
  unsigned char *data = new_buffer(count * size);
  if (one_in(4)) {
    uint64_t top = (uint64_t)1 << (8 * size - 1), extremes[] = {top, top - 1, UINT64_MAX, 0};
    for (size_t i = 0; i < count; i++) memcpy(data + i * size, &extremes[random_bits() % 4], size);
  } else {
    for (size_t done = 0, bytes = count * size; done < bytes; done += 8) {
      uint64_t bits = random_bits();
      memcpy(data + done, &bits, bytes - done < 8 ? bytes - done : 8);
    }
  }
  return data;
}

float *random_floats(size_t count) {
  float *data = NEW(float, count);
  for (size_t i = 0; i < count; i++) {
    uint64_t bits = random_bits();
    uint32_t exponent = 123 + (uint32_t)(bits >> 61);
    data[i] = (IF_VAL){.ival = ((uint32_t)bits & 0x807FFFFFu) | exponent << 23}.fval;
  }
  return data;
}
