// Verdicts, and the report of a failure.
#include <signal.h>
#include <stdarg.h>
#include <unistd.h>

#include "internal.h"

static char current_case[1024];
// Not stdout itself, which a test may be capturing.
static int report = STDOUT_FILENO;
static uint64_t buffers_before_refusal;

void describe(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(current_case, sizeof current_case, format, arguments);
  va_end(arguments);
}

static void report_case(void) {
  if (current_case[0]) dprintf(report, "  case: %s\n", current_case);
  report_choices(report);
}

static void report_signal(int number) {
  if (number == SIGALRM) dprintf(report, "  timed out\n");
  if (number == SIGSEGV) dprintf(report, "  a stray access, or more than 64 KiB of stack\n");
  report_case();
  raise(number);
}

void start_reporting(void) {
  static char signal_stack[128 * KIB];
  report = dup(STDOUT_FILENO);
  sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
  const struct sigaction action = {.sa_handler = report_signal, .sa_flags = SA_ONSTACK | SA_RESETHAND};
  const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGALRM};
  for (size_t i = 0; i < COUNT_OF(signals); i++) sigaction(signals[i], &action, NULL);
}

void skip(const char *reason) {
  dprintf(report, "  %s\n", reason);
  _exit(EXIT_SKIPPED);
}

void fail_at(const char *file, int line, const char *format, ...) {
  fail_allocations_after(SIZE_MAX);
  va_list arguments;
  va_start(arguments, format);
  dprintf(report, "  capi-tests/%s:%d: ", file, line);
  vdprintf(report, format, arguments);
  dprintf(report, "\n");
  va_end(arguments);
  report_case();
  _exit(EXIT_FAILED);
}

void check_range(const char *file, int line, const char *what, long long got, long long want, bool or_less) {
  if (got == want || (or_less && got < want)) return;
  fail_at(file, line, "%s is %lld, want %s%lld", what, got, or_less ? "at most " : "", want);
}

void check_ok(const char *file, int line, int status) {
  if (status != 0) fail_at(file, line, "status %d: %s", status, cpukern_last_error());
}

static void format_element(char text[static 64], const void *element, size_t size, bool real) {
  union {
    uint64_t bits;
    float f32;
    double f64;
  } value = {0};
  size = size < sizeof value ? size : sizeof value;
  memcpy(&value, element, size);
  unsigned long long bits = value.bits;
  int unused = 64 - 8 * (int)size;
  if (real)
    snprintf(text, 64, "%.9g (%#llx)", size == sizeof(float) ? value.f32 : value.f64, bits);
  else
    snprintf(text, 64, "%lld (%#llx)", (long long)(bits << unused) >> unused, bits);
}

static _Noreturn void fail_at_element(const char *file, int line, const char *got, const char *want, size_t index,
                                      size_t count, size_t size, bool real) {
  char got_text[64], want_text[64];
  format_element(got_text, got + index * size, size, real);
  format_element(want_text, want + index * size, size, real);
  fail_at(file, line, "element %zu of %zu is %s, want %s", index, count, got_text, want_text);
}

void check_same(const char *file, int line, const void *got, const void *want, size_t count, size_t size, bool real) {
  if (count == 0 || memcmp(got, want, count * size) == 0) return;
  size_t byte = 0;
  while (((const char *)got)[byte] == ((const char *)want)[byte]) byte++;
  fail_at_element(file, line, got, want, byte / size, count, size, real);
}

void check_same_values(const char *file, int line, const float *got, const float *want, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (got[i] != want[i] && !(isnan(got[i]) && isnan(want[i])))
      fail_at_element(file, line, (const char *)got, (const char *)want, i, count, sizeof(float), true);
}

char BAD_ARGUMENT[96];

void set_bad_argument(const char *name, int value) {
  snprintf(BAD_ARGUMENT, sizeof BAD_ARGUMENT, "%s is %d", name, value);
}

// A message cannot be cleared, but it can be replaced with one that no test provokes.
void forget_refusal(void) { cpukern_set_num_threads(-987654321); }

const char *last_refusal(void) { return strstr(cpukern_last_error(), "-987654321") ? NULL : cpukern_last_error(); }

void begin_refusal(void) {
  forget_refusal();
  buffers_before_refusal = digest_of_all_buffers();
  begin_capture(STDERR_FILENO);
}

void end_refusal(const char *file, int line, int status, int want, const char *argument, bool printed) {
  const char *on_stderr = end_capture(), *message = cpukern_last_error();
  if (status != want) fail_at(file, line, "status %d, want %d for a bad %s", status, want, argument);
  if (!last_refusal()) fail_at(file, line, "no message about %s", argument);
  if (printed && !(*message && strstr(on_stderr, message)))
    fail_at(file, line, "stderr has \"%s\", want a message about %s", on_stderr, argument);
  if (!strstr(message, argument)) fail_at(file, line, "\"%s\" does not name %s", message, argument);
  if (digest_of_all_buffers() != buffers_before_refusal) fail_at(file, line, "wrote despite \"%s\"", message);
}
