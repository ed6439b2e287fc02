// The version, the last error, and the settings for instruction set and threads.
#include <unistd.h>

#include "harness.h"

TEST_ONCE(the_version_has_three_numbers) {
  unsigned major, minor, patch;
  char rest;
  CHECK_EQ(sscanf(cpukern_version(), "%u.%u.%u%c", &major, &minor, &patch, &rest), 3);
}

static void *fail_on_another_thread(void *unused) {
  CHECK(!*cpukern_last_error());
  CHECK_EQ(cpukern_set_num_threads(-8), CPUKERN_ERR_INVALID_ARGUMENT);
  CHECK(strstr(cpukern_last_error(), "-8"));
  return unused;
}

TEST_ONCE(each_thread_keeps_its_own_last_error) {
  CHECK(!*cpukern_last_error());
  CHECK_REFUSED(cpukern_set_num_threads(-7), "cpukern_set_num_threads: count is -7");
  join_thread(start_thread(fail_on_another_thread, NULL));
  CHECK_OK(cpukern_set_num_threads(2));
  CHECK(strstr(cpukern_last_error(), "-7"));
}

TEST_ONCE(the_thread_count_can_be_set_and_restored) {
  setenv("CPUKERN_NUM_THREADS", "5", 1);
  CHECK_EQ(cpukern_num_threads(), 5);
  CHECK_OK(cpukern_set_num_threads(65));
  CHECK_REFUSED(cpukern_set_num_threads(INT_MAX), "count is 2147483647");
  CHECK_EQ(cpukern_num_threads(), 65);
  CHECK_OK(cpukern_set_num_threads(0));
  CHECK_EQ(cpukern_num_threads(), 5);
}

static void check_one_warning(const char *variable, const char *value) {
  const char *text = end_capture();
  if (!strstr(text, variable) || !strstr(text, value) || strchr(text, '\n') != text + strlen(text) - 1)
    FAIL("stderr has \"%s\", want one line about %s=%s", text, variable, value);
}

TEST_ONCE(a_senseless_thread_count_gets_one_warning) {
  const char *values[] = {"0", "-3", "two", "2.5", "99999999999999999999"};
  for (size_t i = 0; i < COUNT_OF(values); i++) IN_CHILD {
      setenv("CPUKERN_NUM_THREADS", values[i], 1);
      begin_capture(STDERR_FILENO);
      int count = cpukern_num_threads();
      CHECK_OK(cpukern_set_num_threads(0));
      CHECK_EQ(cpukern_num_threads(), count);
      check_one_warning("CPUKERN_NUM_THREADS", values[i]);
      unsetenv("CPUKERN_NUM_THREADS");
      CHECK_OK(cpukern_set_num_threads(0));
      CHECK_EQ(cpukern_num_threads(), count);
    }
}

// What cpukern_isa() says in a new process with this cap; the child's stderr is left captured.
static void isa_under(const char *cap, char name[static 32]) {
  int ends[2];
  CHECK_EQ(pipe(ends), 0);
  begin_capture(STDERR_FILENO);
  IN_CHILD {
    setenv("CPUKERN_MAX_ISA", cap, 1);
    CHECK(cpukern_isa() == cpukern_isa());
    CHECK(write(ends[1], cpukern_isa(), strlen(cpukern_isa()) + 1) > 0);
  }
  CHECK(read(ends[0], name, 32) > 0);
}

TEST_ONCE(a_senseless_cap_gets_one_warning) {
  char best[32], got[32];
  isa_under("", best);
  CHECK(!*end_capture());
  isa_under("avx9000", got);
  check_one_warning("CPUKERN_MAX_ISA", "avx9000");
  CHECK(strcmp(got, best) == 0);
#ifdef __x86_64__
  // The highest cap is lowered to the CPU's level, in silence.
  isa_under("avx512bf16", got);
  CHECK(!*end_capture());
  CHECK(strcmp(got, best) == 0);
#endif
}

SAMPLE(queries) {
  const bool answers[] = {*cpukern_version(), *cpukern_isa(), cpukern_last_error(), cpukern_num_threads() > 0,
                          cpukern_calling_thread()};
  memcpy(data->out, answers, sizeof answers);
  return 0;
}
