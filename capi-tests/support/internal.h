// What the support files share, and suites do not need.
#pragma once

#include "harness.h"

// A test process's exit codes. Neither is 1, which Valgrind and the emulators use.
enum { EXIT_FAILED = 76, EXIT_SKIPPED = 77 };

bool may_map_gigabytes(void);
// Keeps a private copy of stdout for verdicts, and reports the current case on a crash.
void start_reporting(void);
uint64_t digest_of_all_buffers(void);
// The C library's pthread_create, not the counting one.
int create_uncounted_thread(pthread_t *thread, const pthread_attr_t *attributes, void *(*body)(void *), void *argument);
void run_on_small_stack(void (*body)(void));
