// What the support files share, and suites do not need.
#pragma once

#include "harness.h"

// A test process's exit codes. Neither is 1, which Valgrind and the emulators use.
enum { EXIT_FAILED = 76, EXIT_SKIPPED = 77 };

typedef struct {
  char name[128];
  void (*body)(void);
  TestKind kind;
} Test;

// Has libFuzzer drive the tests for so many seconds, with a limit for each case, and ends the process.
_Noreturn void fuzz(const Test *const *properties, size_t count, unsigned seconds, unsigned timeout,
                    const char *corpus);
// Takes up the choices of a case that the fuzzer printed.
void follow_printed_choices(const char *hex);
// Prints the options that repeat the fuzzer's current case, if there is one.
void report_choices(int descriptor);
// The first bytes are a seed, and the others are what random_int gives until they run out.
void follow_choices(const uint8_t *bytes, size_t count);

bool may_map_gigabytes(void);
// Keeps a private copy of stdout for verdicts, and reports the current case on a crash.
void start_reporting(void);
uint64_t digest_of_all_buffers(void);
// The C library's pthread_create, not the counting one.
int create_uncounted_thread(pthread_t *thread, const pthread_attr_t *attributes, void *(*body)(void *), void *argument);
void run_on_small_stack(void (*body)(void));
