// Every sample call under a floating-point mode that the host has changed.
#include <fenv.h>

#include "sample.h"

#if defined(__x86_64__)
// MXCSR, less its six sticky exception flags.
static uint64_t get_mode(void) { return __builtin_ia32_stmxcsr() & ~0x3Fu; }
static void set_mode(uint64_t mode) { __builtin_ia32_ldmxcsr((unsigned)mode); }
#define FLUSH_TO_ZERO 0x8040
#elif defined(__aarch64__)
static uint64_t get_mode(void) { return __builtin_aarch64_get_fpcr(); }
static void set_mode(uint64_t mode) { __builtin_aarch64_set_fpcr((unsigned)mode); }
#define FLUSH_TO_ZERO (1 << 24)
#endif

#ifdef FLUSH_TO_ZERO
static void flush_to_zero(void) { set_mode(get_mode() | FLUSH_TO_ZERO); }

static void round_upward(void) { CHECK_EQ(fesetround(FE_UPWARD), 0); }

// Workers that started in one mode give the one-thread result in the other, whichever came first.
static void check_mode(void (*change)(void), float float_scale) {
  prepare_samples(float_scale);
  void *out = new_buffer(SAMPLE_BYTES);
  uint64_t usual = get_mode();
  change();
  uint64_t changed = get_mode();
  int threads = cpukern_num_threads();
  FOR_SAMPLES(sample) {
    if (!sample->large) continue;
    set_mode(changed);
    CHECK_OK(cpukern_set_num_threads(1));
    // An unusual mode may also change what a sample accepts, so only the two runs are compared.
    int status = run_sample(sample, out);
    uint64_t on_one_thread = digest(out, SAMPLE_BYTES);
    CHECK_OK(cpukern_set_num_threads(threads));
    CHECK_EQ(run_sample(sample, out), status);
    CHECK(digest(out, SAMPLE_BYTES) == on_one_thread);
    CHECK_EQ(get_mode(), changed);
    set_mode(usual);
    check_sample(sample, out);
    CHECK_EQ(get_mode(), usual);
  }
}

// Products of these inputs are subnormal.
TEST_ONCE(flushed_products) { check_mode(flush_to_zero, 0x1p-66f); }

TEST_ONCE(flushed_inputs) { check_mode(flush_to_zero, 0x1p-127f); }

TEST_ONCE(rounding_upward) { check_mode(round_upward, 1); }
#endif
