// Captured output, child processes, threads and small stacks.
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "internal.h"

#define SMALL_STACK (64 * KIB)

static int captured, original, capture_file;

void begin_capture(int descriptor) {
  fflush(NULL);
  captured = descriptor;
  original = dup(descriptor);
  capture_file = memfd_create("capture", 0);
  CHECK_EQ(dup2(capture_file, descriptor), descriptor);
}

const char *end_capture(void) {
  static char text[64 * KIB];
  fflush(NULL);
  CHECK_EQ(dup2(original, captured), captured);
  ssize_t length = pread(capture_file, text, sizeof text - 1, 0);
  CHECK(length >= 0);
  text[length] = '\0';
  close(original);
  close(capture_file);
  return text;
}

pid_t start_child(void) {
  // A child inherits no alarm, and must not outlive a test that has timed out.
  unsigned seconds_left = alarm(0);
  fflush(NULL);
  pid_t child = fork();
  CHECK(child >= 0);
  alarm(seconds_left);
  return child;
}

void end_child(void) {
  fflush(NULL);
  _exit(0);
}

void join_child(pid_t child) {
  int status;
  CHECK_EQ(waitpid(child, &status, 0), child);
  if (WIFSIGNALED(status)) FAIL("a child process died: %s", strsignal(WTERMSIG(status)));
  if (WEXITSTATUS(status) != 0) _exit(WEXITSTATUS(status));
}

pthread_t start_thread(void *(*body)(void *), void *argument) {
  // Arm's C library allows no less than 128 KiB.
  size_t least = (size_t)PTHREAD_STACK_MIN;
  pthread_attr_t attributes;
  pthread_t thread;
  CHECK_EQ(pthread_attr_init(&attributes), 0);
  CHECK_EQ(pthread_attr_setstacksize(&attributes, least > SMALL_STACK ? least : SMALL_STACK), 0);
  CHECK_EQ(create_uncounted_thread(&thread, &attributes, body, argument), 0);
  pthread_attr_destroy(&attributes);
  return thread;
}

void join_thread(pthread_t thread) { CHECK_EQ(pthread_join(thread, NULL), 0); }

void run_on_small_stack(void (*body)(void)) {
  // Wider than any frame, so that none can step over it.
  const size_t guard = 4 * MIB;
  char *mapping = mmap(NULL, guard + SMALL_STACK, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(mapping != MAP_FAILED);
  CHECK_EQ(mprotect(mapping + guard, SMALL_STACK, PROT_READ | PROT_WRITE), 0);
  static ucontext_t caller, small;
  CHECK_EQ(getcontext(&small), 0);
  small.uc_stack = (stack_t){.ss_sp = mapping + guard, .ss_size = SMALL_STACK};
  small.uc_link = &caller;
  makecontext(&small, body, 0);
  CHECK_EQ(swapcontext(&caller, &small), 0);
}
