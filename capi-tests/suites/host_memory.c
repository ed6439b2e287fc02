// Every sample call's use of the heap, and its conduct when there is none left.
#include <sys/mman.h>
#include <sys/resource.h>

#include "sample.h"

TEST(the_steady_state_allocates_nothing) {
  prepare_samples(1);
  void *out = new_buffer(SAMPLE_BYTES);
  FOR_SAMPLES(sample) {
    if (sample->allocates) continue;
    // A call may use more workers once they are awake, so the first few may each need more scratch.
    size_t quiet_calls = 0;
    for (size_t calls = 0; quiet_calls < 2; calls++) {
      CHECK_AT_MOST(calls, 8);
      size_t before = allocations();
      CHECK_OK(run_sample(sample, out));
      quiet_calls = allocations() == before ? quiet_calls + 1 : 0;
    }
  }
}

TEST_ONCE(nothing_leaks) {
  prepare_samples(1);
  void *out = new_buffer(SAMPLE_BYTES);
  CHECK_OK(cpukern_set_num_threads(1));
  FOR_SAMPLES(sample) {
    CHECK_OK(run_sample(sample, out));
    CHECK_OK(run_sample(sample, out));
    size_t before = heap_bytes();
    CHECK_OK(run_sample(sample, out));
    CHECK_AT_MOST(heap_bytes(), before);
  }
}

// The call gave its usual result, or else reported the lack of memory and wrote nothing.
static void check_outcome(const Sample *sample, int status, const unsigned char *out) {
  if (!*cpukern_last_error()) {
    CHECK_EQ(status, 0);
    CHECK(digest(out, SAMPLE_BYTES) == sample->expected);
    return;
  }
  if (!strstr(cpukern_last_error(), "out of memory")) FAIL("status %d: %s", status, cpukern_last_error());
  CHECK(status == CPUKERN_ERR_NOMEM || status == 0);
  // A sample that makes several calls may have finished the earlier ones.
  if (!sample->allocates) CHECK(out[0] == 0 && memcmp(out, out + 1, SAMPLE_BYTES - 1) == 0);
}

TEST_ONCE(any_allocation_may_fail) {
  prepare_samples(1);
  unsigned char *out = new_buffer(SAMPLE_BYTES);
  bool *reached = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  FOR_SAMPLES(sample) {
    *reached = true;
    for (size_t allowed = 0; *reached; allowed++) IN_CHILD {
        describe("%s %s, with %zu allocations", sample->large ? "large" : "small", sample->name, allowed);
        begin_capture(2);
        size_t before = allocations();
        fail_allocations_after(allowed);
        int status = run_sample(sample, out);
        fail_allocations_after(SIZE_MAX);
        *reached = allocations() - before > allowed;
        check_outcome(sample, status, out);
        check_sample(sample, out);
      }
  }
}

TEST_ONCE(the_default_thread_count_needs_no_memory) {
  unsetenv("CPUKERN_NUM_THREADS");
  fail_allocations_after(0);
  CHECK_EQ(cpukern_num_threads(), 1);
}

TEST_ONCE(a_refusal_needs_no_memory) {
  fail_allocations_after(0);
  CHECK_EQ(cpukern_set_num_threads(-1), CPUKERN_ERR_INVALID_ARGUMENT);
  CHECK(strstr(cpukern_last_error(), "cpukern_set_num_threads"));
}

TEST_ONCE(a_warning_needs_no_memory) {
  setenv("CPUKERN_MAX_ISA", "abacus", 1);
  setenv("CPUKERN_NUM_THREADS", "plenty", 1);
  begin_capture(2);
  fail_allocations_after(0);
  cpukern_isa();
  cpukern_num_threads();
  fail_allocations_after(SIZE_MAX);
  const char *warnings = end_capture();
  CHECK(strstr(warnings, "abacus") && strstr(warnings, "plenty"));
}

TEST_ONCE(the_address_space_may_be_full) {
  prepare_samples(1);
  unsigned char *out = new_buffer(SAMPLE_BYTES);
  struct rlimit usual;
  CHECK_EQ(getrlimit(RLIMIT_AS, &usual), 0);
  FOR_SAMPLES(sample) IN_CHILD {
    begin_capture(2);
    CHECK_EQ(setrlimit(RLIMIT_AS, &(struct rlimit){0, usual.rlim_max}), 0);
    if (mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED)
      skip("RLIMIT_AS has no effect here");
    check_outcome(sample, run_sample(sample, out), out);
    CHECK_EQ(setrlimit(RLIMIT_AS, &usual), 0);
    check_sample(sample, out);
  }
}
