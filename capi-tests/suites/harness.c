// The harness notices what it promises to notice.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "internal.h"

static bool is_caught(void (*fault)(void)) {
  pid_t child = start_child();
  if (child == 0) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    begin_capture(STDOUT_FILENO);
    begin_capture(STDERR_FILENO);
    start_reporting();
    fault();
    release_buffers(0);
    end_child();
  }
  int status;
  CHECK_EQ(waitpid(child, &status, 0), child);
  return status != 0;
}

static void write_inside(void) { NEW(volatile char, 10)[9] = 0; }
static void write_after(void) { NEW(volatile char, 10)[10] = 0; }
static void write_before(void) { NEW(volatile char, 10)[-1] = 0; }
static void differ(void) { CHECK_SAME(((int[]){1, 2}), ((int[]){1, 3}), 2); }

static void use_too_much_stack(void) {
  volatile char frame[64 * KIB];
  frame[0] = 0;
  (void)frame[0];
}

TEST_ONCE(faults_are_caught) {
  CHECK(!is_caught(write_inside));
  CHECK(is_caught(differ));
  CHECK(is_caught(use_too_much_stack));
  FOR_CASES(8) {
    random_bits();
    CHECK(is_caught(write_after));
    CHECK(is_caught(write_before));
  }
}

TEST_ONCE(allocations_are_counted) {
  size_t count = allocations(), bytes = heap_bytes();
  void *volatile block = malloc(MIB);
  CHECK_EQ(allocations(), count + 1);
  free(block);
  CHECK_EQ(heap_bytes(), bytes);
  CHECK(take_peak_heap_bytes() >= bytes + MIB);
  fail_allocations_after(0);
  block = malloc(1);
  fail_allocations_after(SIZE_MAX);
  CHECK(!block);
}
