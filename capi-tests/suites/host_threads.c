// Every sample call among forks and other threads.
#include <dirent.h>
#include <sched.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#include "sample.h"

static void check_all_samples(void *out) { FOR_SAMPLES(sample) check_sample(sample, out); }

TEST(results_do_not_depend_on_threads) {
  prepare_samples(1);
  void *out = new_buffer(SAMPLE_BYTES);
  check_all_samples(out);
  CHECK_OK(cpukern_set_num_threads(cpukern_num_threads() == 1 ? 2 : 65));
  check_all_samples(out);
}

TEST(small_calls_start_no_thread) {
  prepare_samples(1);
  void *out = new_buffer(SAMPLE_BYTES);
  FOR_SAMPLES(sample) {
    if (!sample->large) check_sample(sample, out);
    CHECK_EQ(threads_started(), 0);
  }
}

static void *check_all_samples_on_thread(void *out) {
  check_all_samples(out);
  return NULL;
}

TEST(a_thread_with_a_small_stack_can_call) {
  prepare_samples(1);
  join_thread(start_thread(check_all_samples_on_thread, new_buffer(SAMPLE_BYTES)));
}

TEST_ONCE(fork_after_a_threaded_call) {
  prepare_samples(1);
  void *out = new_buffer(SAMPLE_BYTES);
  CHECK_OK(cpukern_set_num_threads(3));
  check_all_samples(out);
  CHECK(threads_started() > 0);
  IN_CHILD {
    size_t inherited = threads_started();
    check_all_samples(out);
    CHECK(threads_started() > inherited);
    IN_CHILD check_all_samples(out);
  }
  check_all_samples(out);
}

static atomic_bool stop;

static void *call_until_stopped(void *out) {
  while (!stop)
    for (size_t i = 0; i < sample_count; i++) check_sample(&samples[i], out);
  return NULL;
}

TEST_ONCE(fork_during_calls_on_other_threads) {
  prepare_samples(1);
  void *out = new_buffer(SAMPLE_BYTES);
  pthread_t callers[2];
  for (size_t i = 0; i < COUNT_OF(callers); i++)
    callers[i] = start_thread(call_until_stopped, new_buffer(SAMPLE_BYTES));
  FOR_SAMPLES(sample) {
    FOR_CASES(3) { IN_CHILD check_sample(sample, out); }
  }
  stop = true;
  for (size_t i = 0; i < COUNT_OF(callers); i++) join_thread(callers[i]);
}

static void *call_at_random_moments(void *out) {
  for (uint64_t state = (uintptr_t)out; !stop;) {
    state = digest(&state, sizeof state);
    check_sample(&samples[state % sample_count], out);
    // Often long enough for workers to fall asleep.
    usleep(state >> 32 & 1023);
  }
  return NULL;
}

// Children inherit workers in every state, and have callers and children of their own.
static void stir_the_pool(size_t caller_count, size_t rounds, int generations) {
  pthread_t *callers = NEW(pthread_t, caller_count);
  void *out = sparse_buffer(SAMPLE_BYTES);
  for (size_t i = 0; i < caller_count; i++)
    callers[i] = start_thread(call_at_random_moments, sparse_buffer(SAMPLE_BYTES));
  for (size_t round = 0; round < rounds; round++) {
    CHECK_OK(cpukern_set_num_threads(random_int(1, 9)));
    check_sample(&samples[random_int(0, (int)sample_count - 1)], out);
    if (generations > 0) IN_CHILD stir_the_pool(2, 2, generations - 1);
  }
  stop = true;
  for (size_t i = 0; i < caller_count; i++) join_thread(callers[i]);
}

TEST_ONCE(callers_forks_and_new_thread_counts_at_once) {
  prepare_samples(1);
  CHECK_OK(cpukern_set_num_threads(9));
  stir_the_pool(12, scaled(10), 2);
  CHECK_AT_MOST(threads_started(), 8);
}

typedef struct {
  pthread_t thread;
  const Sample *sample;
  void *out;
} Caller;

static pthread_barrier_t start_line;

static void *call_with_the_crowd(void *argument) {
  const Caller *caller = argument;
  pthread_barrier_wait(&start_line);
  check_sample(caller->sample, caller->out);
  return NULL;
}

TEST_ONCE(a_crowd_makes_the_first_calls) {
  prepare_samples(1);
  size_t count = scaled(256);
  Caller *callers = NEW(Caller, count);
  CHECK_EQ(pthread_barrier_init(&start_line, NULL, (unsigned)count), 0);
  for (size_t i = 0; i < count; i++) {
    callers[i] = (Caller){.sample = &samples[i % sample_count], .out = sparse_buffer(SAMPLE_BYTES)};
    callers[i].thread = start_thread(call_with_the_crowd, &callers[i]);
  }
  for (size_t i = 0; i < count; i++) join_thread(callers[i].thread);
  CHECK_AT_MOST(threads_started(), cpukern_num_threads() - 1);
}

static long long cpu_microseconds(void) {
  struct timespec time;
  CHECK_EQ(clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time), 0);
  return time.tv_sec * 1000000LL + time.tv_nsec / 1000;
}

TEST_ONCE(idle_workers_sleep) {
  if (scaled_down()) skip("an emulator's CPU time means nothing");
  prepare_samples(1);
  void *out = new_buffer(SAMPLE_BYTES);
  CHECK_OK(cpukern_set_num_threads(3));
  FOR_SAMPLES(sample) CHECK_OK(run_sample(sample, out));
  CHECK(threads_started() > 0);
  long long before = cpu_microseconds();
  sleep(1);
  CHECK_AT_MOST(cpu_microseconds() - before, 10000);
}

TEST_ONCE(the_default_count_follows_affinity) {
  unsetenv("CPUKERN_NUM_THREADS");
  prepare_samples(1);
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  CHECK_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  CHECK_EQ(cpukern_num_threads(), 1);
  check_all_samples(new_buffer(SAMPLE_BYTES));
  CHECK_EQ(threads_started(), 0);
}

TEST_ONCE(nothing_is_pinned) {
  prepare_samples(1);
  cpu_set_t before, after;
  CHECK_EQ(sched_getaffinity(0, sizeof before, &before), 0);
  check_all_samples(new_buffer(SAMPLE_BYTES));
  DIR *tasks = opendir("/proc/self/task");
  if (!tasks) skip("no /proc");
  for (const struct dirent *task; (task = readdir(tasks));) {
    // "." and ".." read as 0, which is the calling thread.
    CHECK_EQ(sched_getaffinity(atoi(task->d_name), sizeof after, &after), 0);
    CHECK(CPU_EQUAL(&before, &after));
  }
  closedir(tasks);
}
