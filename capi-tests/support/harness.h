// The one header that a suite includes. docs/testing.md is the guide.
#pragma once

#include <float.h>
#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

#include "bm_native_ref.h"
#include "cpukern.h"
#include "kernel_cblas.h"
#include "reference.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

// ---- Tests (runner.c). Each runs in a fresh process, on a 64 KiB stack. ----

// Runs on every instruction set and thread count.
#define TEST(name) DEFINE_TEST(name, RUN_EVERYWHERE)
// Runs on the best instruction set and the last thread count only.
#define TEST_ONCE(name) DEFINE_TEST(name, RUN_ONCE)
// A TEST of quick random cases, which the fuzzer also drives: over and over in one process, with one round of
// FOR_CASES.
#define PROPERTY(name) DEFINE_TEST(name, RUN_AND_FUZZ)
typedef enum { RUN_ONCE, RUN_EVERYWHERE, RUN_AND_FUZZ } TestKind;
#define DEFINE_TEST(name, kind)                                    \
  static void test_##name(void);                                   \
  __attribute__((constructor)) static void register_##name(void) { \
    register_test(__FILE__, #name, test_##name, kind);             \
  }                                                                \
  static void test_##name(void)
void register_test(const char *file, const char *name, void (*body)(void), TestKind kind);

// Repeats a block `count` times, or fewer under --scale. Each round frees the buffers that it made.
#define FOR_CASES(count) \
  for (size_t mark_ = buffer_mark(), left_ = scaled(count); left_ > 0; left_--, release_buffers(mark_))
size_t scaled(size_t count);
// True under --scale, which means a slow emulator: a test should then avoid its largest sizes.
bool scaled_down(void);

// ---- Verdicts (check.c). A failure ends the test. ----

// Names the current case, for the report of a failure or a crash.
void describe(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void skip(const char *reason);
_Noreturn void fail_at(const char *file, int line, const char *format, ...) __attribute__((format(printf, 3, 4)));

#define FAIL(...) fail_at(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) ((condition) ? (void)0 : FAIL("false: %s", #condition))
#define CHECK_EQ(got, want) check_range(__FILE__, __LINE__, #got, got, want, false)
#define CHECK_AT_MOST(got, limit) check_range(__FILE__, __LINE__, #got, got, limit, true)
// The status is 0; otherwise prints cpukern_last_error().
#define CHECK_OK(call) check_ok(__FILE__, __LINE__, call)
// Two arrays of any element type have the same bits.
#define CHECK_SAME(got, want, count) check_same(__FILE__, __LINE__, got, want, count, sizeof *(got), IS_FLOAT(*(got)))
// Two float arrays have the same values: -0 equals +0, and a NaN equals any NaN.
#define CHECK_SAME_VALUES(got, want, count) check_same_values(__FILE__, __LINE__, got, want, count)

// The call returns status 5, its message contains `argument`, and no buffer has changed.
#define CHECK_REFUSED(call, argument) CHECK_REFUSED_WITH(5, call, argument)
#define CHECK_REFUSED_WITH(status, call, argument) \
  (begin_refusal(), end_refusal(__FILE__, __LINE__, call, status, argument, false))
// The same for a function with no status, which must also print its message on stderr.
#define CHECK_REFUSED_ON_STDERR(call, argument) \
  (begin_refusal(), call, end_refusal(__FILE__, __LINE__, 0, 0, argument, true))
// Runs a block with an `int` variable set to a bad value, then restores it. In the block, BAD_ARGUMENT is the
// text "NAME is VALUE": WITH_BAD(kh, "kh", 0) CHECK_REFUSED(..., BAD_ARGUMENT);
#define WITH_BAD(variable, name, value)                                                          \
  for (int good_ = (variable), once_ = (set_bad_argument(name, (variable) = (value)), 1); once_; \
       once_ = 0, (variable) = good_)
extern char BAD_ARGUMENT[];
void set_bad_argument(const char *name, int value);

#define IS_FLOAT(value) _Generic(value, float : true, double : true, default : false)
void check_range(const char *file, int line, const char *what, long long got, long long want, bool or_less);
void check_ok(const char *file, int line, int status);
void check_same(const char *file, int line, const void *got, const void *want, size_t count, size_t size, bool real);
void check_same_values(const char *file, int line, const float *got, const float *want, size_t count);
// The message of the last refusal since forget_refusal(), or null.
void forget_refusal(void);
const char *last_refusal(void);
void begin_refusal(void);
void end_refusal(const char *file, int line, int status, int want, const char *argument, bool printed);

// ---- Buffers (buffer.c). Make them on the test's own thread. ----

// Filled with POISON. One end, chosen at random, touches an unmapped page; a write past the other is found on release.
#define NEW(type, count) ((type *)new_buffer((size_t)(count) * sizeof(type)))
#define COPY(array, count) copy_buffer(array, (size_t)(count) * sizeof *(array))
enum { POISON = 0xA5 };
void *new_buffer(size_t bytes);
void *copy_buffer(const void *data, size_t bytes);
void *filled_buffer(int byte, size_t bytes);
// Zeros that take memory only where they are touched, for offsets past 2^32. Refusals do not check these.
void *sparse_buffer(size_t bytes);
// A sparse buffer for gigabytes of output. All but its last MiB or so is one piece of memory, many times over.
void *folded_buffer(size_t bytes);
// Makes any write to a buffer crash. Accepts null.
void make_read_only(const void *buffer);
// Frees every buffer made since the mark.
size_t buffer_mark(void);
void release_buffers(size_t mark);
uint64_t digest(const void *data, size_t bytes);

// ---- Seeded random values (random.c). ----

// The runner seeds each test from its name and options. The fuzzer steers random_int, and all that is built on it.
void seed_random(uint64_t seed);
uint64_t random_bits(void);
// Both ends are included.
int random_int(int low, int high);
// As random_int, but every order of magnitude is equally likely.
int random_size(int low, int high);
bool one_in(int n);
// 0 half of the time; otherwise 1 or any other non-zero value.
int random_flag(void);
#define PICK(...) ((int[]){__VA_ARGS__}[random_int(0, (int)COUNT_OF(((int[]){__VA_ARGS__})) - 1)])
// New buffers. A quarter of the integer ones hold only the extremes of the signed and the unsigned type.
void *random_integers(size_t count, size_t size);
#define RANDOM(type, count) ((type *)random_integers(count, sizeof(type)))
// Finite, of both signs and mixed magnitudes below 16, so that a sum in another order has other bits.
float *random_floats(size_t count);

// ---- Calls with any arguments, valid or not (wild.c). ----

// Gives a few of the variables any value, mostly one at an edge: DISTORT(int, &rows, &columns). Or size_t, or float.
#define DISTORT(type, ...) distort_##type((type *[]){__VA_ARGS__}, COUNT_OF(((type *[]){__VA_ARGS__})))
void distort_int(int *const *variables, size_t count);
void distort_size_t(size_t *const *variables, size_t count);
void distort_float(float *const *variables, size_t count);

// What a call's arguments come to, by the documentation.
typedef struct {
  bool valid;
  // The elements of its output, those of its largest buffer, and about the steps that the reference would take.
  double outputs, largest, work;
} Demand;

// Runs `check`, which makes buffers and compares with the reference, if the call is valid and small. If it is invalid,
// overflows or has no output, makes `bare_call`, whose buffers are all NOWHERE. Only the last of these may succeed.
#define CHECK_ANY_CALL(demand, check, bare_call)  \
  do {                                            \
    const Demand demand_ = demand;                \
    if (is_affordable(demand_)) {                 \
      check;                                      \
    } else if (begin_bare_call(demand_)) {        \
      bare_call;                                  \
      end_bare_call(__FILE__, __LINE__, demand_); \
    }                                             \
  } while (0)
// An address that cannot be mapped, far from that of any other index.
#define NOWHERE(index) ((void *)((uintptr_t)(index) << 52))
bool is_affordable(Demand demand);
bool begin_bare_call(Demand demand);
void end_bare_call(const char *file, int line, Demand demand);

// ---- The process (process.c, counters.c). ----

// Collects what is written to STDOUT_FILENO or STDERR_FILENO. The text lasts until the next capture.
void begin_capture(int descriptor);
const char *end_capture(void);

// Runs a block in a child process and waits for it: IN_CHILD { setenv(...); CHECK(...); }
#define IN_CHILD for (pid_t child_ = start_child(); child_ == 0 || (join_child(child_), false); end_child())
pid_t start_child(void);
_Noreturn void end_child(void);
void join_child(pid_t child);

// A thread with a 64 KiB stack, which threads_started() does not count.
pthread_t start_thread(void *(*body)(void *), void *argument);
void join_thread(pthread_t thread);

// Since the process began.
size_t threads_started(void);
size_t allocations(void);
// Heap bytes in use: now, and the most since the last call of this function.
size_t heap_bytes(void);
size_t take_peak_heap_bytes(void);
// Runs a block, and checks that the heap grows by less than 4 MiB a thread meanwhile.
#define WITH_BOUNDED_SCRATCH                                                      \
  for (size_t before_ = (take_peak_heap_bytes(), heap_bytes()), once_ = 1; once_; \
       once_ = 0, CHECK_AT_MOST(take_peak_heap_bytes() - before_, 4 * MIB * (size_t)cpukern_num_threads()))
// Lets `count` more allocations succeed and fails the rest; SIZE_MAX ends that.
void fail_allocations_after(size_t count);

// ---- Sample calls (sample.c), which suites/host_*.c put through forks, threads, full memory and more. ----

#define SAMPLE_BYTES (4 * MIB)
// Each array has SAMPLE_BYTES bytes. The inputs are random and read-only, and `out` is zeroed.
typedef struct {
  const int8_t *bytes;
  const float *floats;
  void *out;
  // True: do a few milliseconds of work, enough for several threads. False: do a few microseconds.
  bool large;
} SampleData;

// The body gets `const SampleData *data`, makes one valid call and returns its status (0 if it has none).
// It runs on many threads at once, so it must make no buffer and draw no random value.
#define SAMPLE(name) DEFINE_SAMPLE(name, false)
// For a call that rightly allocates every time, such as one that makes a handle. The body frees what it made.
#define SAMPLE_THAT_ALLOCATES(name) DEFINE_SAMPLE(name, true)
#define DEFINE_SAMPLE(name, allocates)                                    \
  static int sample_##name(const SampleData *data);                       \
  __attribute__((constructor)) static void register_sample_##name(void) { \
    register_sample(#name, sample_##name, allocates);                     \
  }                                                                       \
  static int sample_##name(const SampleData *data)
void register_sample(const char *name, int (*call)(const SampleData *), bool allocates);
