// Arguments with any value, and what a call that has them may do.
#include <unistd.h>

#include "internal.h"

// A value for an integer of this many bits, which now holds `old`.
static uint64_t wild_bits(uint64_t old, int bits) {
  switch (random_int(0, 7)) {
    case 0:
      return (uint64_t)PICK(0, 0, 1, -1);
    case 1:
      return old + (uint64_t)random_int(-2, 2);
    case 2:
      return old << random_int(1, 6);
    case 3:
      return (uint64_t)random_size(0, 5000);
    case 4:
      return ((uint64_t)1 << random_int(0, bits - 1)) + (uint64_t)random_int(-1, 1);
    // Sums and products of these are the first to overflow.
    case 5:
      return (UINT64_MAX >> (64 - bits + random_int(0, 1))) / (uint64_t)random_int(1, 4) + (uint64_t)random_int(-1, 1);
    case 6:
      return old + ((uint64_t)1 << PICK(8, 16, 31, bits / 2, bits - 2));
    default:
      return random_bits() >> random_int(64 - bits, 63);
  }
}

#define FOR_A_FEW(variable, variables, count)                        \
  for (int left_ = PICK(0, 1, 1, 1, 2, 2, 3, 6); left_ > 0; left_--) \
    for (__auto_type variable = variables[random_int(0, (int)count - 1)]; variable; variable = NULL)

void distort_int(int *const *variables, size_t count) {
  FOR_A_FEW(variable, variables, count) *variable = (int)wild_bits((uint64_t)*variable, 32);
}

void distort_size_t(size_t *const *variables, size_t count) {
  FOR_A_FEW(variable, variables, count) *variable = wild_bits(*variable, 64);
}

void distort_float(float *const *variables, size_t count) {
  const float edges[] = {0, -0.0f, 1, -1, FLT_MIN, FLT_TRUE_MIN, FLT_MAX, INFINITY, -INFINITY, NAN};
  FOR_A_FEW(variable, variables, count) {
    *variable = one_in(2) ? edges[random_int(0, COUNT_OF(edges) - 1)] : ldexpf(*variable, random_int(-128, 127));
  }
}

static bool must_be_refused(Demand demand) { return demand.outputs != 0 && (!demand.valid || demand.largest > 0x1p63); }

bool is_affordable(Demand demand) {
  return demand.valid && demand.outputs > 0 && demand.largest <= 2e5 && demand.work <= 1e6;
}

bool begin_bare_call(Demand demand) {
  if (demand.outputs != 0 && !must_be_refused(demand)) return false;
  forget_refusal();
  begin_capture(STDERR_FILENO);
  return true;
}

void end_bare_call(const char *file, int line, Demand demand) {
  end_capture();
  const char *message = last_refusal();
  if (message && strstr(message, "internal fault")) fail_at(file, line, "%s", message);
  if (!message && must_be_refused(demand)) fail_at(file, line, "the call was not refused");
}
