// Hands the properties to libFuzzer. An input's first byte picks one, and the rest are its random choices.
#include <dlfcn.h>
#include <unistd.h>

#include "internal.h"

enum { LONGEST_INPUT = 200 };

static const Test *const *fuzzed;
static size_t fuzzed_count;
static unsigned seconds_for_a_case;
static const Test *current;
static const uint8_t *current_choices;
static size_t current_count;

static int run_input(const uint8_t *input, size_t length) {
  if (length == 0) return 0;
  current = fuzzed[input[0] % fuzzed_count], current_choices = input + 1, current_count = length - 1;
  alarm(seconds_for_a_case);
  follow_choices(current_choices, current_count);
  current->body();
  release_buffers(0);
  current = NULL;
  return 0;
}

void fuzz(const Test *const *properties, size_t count, unsigned seconds, unsigned timeout, const char *corpus) {
  int (*driver)(int *, char ***, __typeof__(run_input) *) = dlsym(RTLD_DEFAULT, "LLVMFuzzerRunDriver");
  if (!driver) FAIL("libFuzzer is not loaded: run `make fuzz`");
  CHECK_AT_MOST(count, UINT8_MAX + 1);
  fuzzed = properties, fuzzed_count = count, seconds_for_a_case = timeout;
  start_reporting();

  char time_option[40], length_option[40];
  snprintf(time_option, sizeof time_option, "-max_total_time=%u", seconds);
  snprintf(length_option, sizeof length_option, "-max_len=%d", LONGEST_INPUT);
  // The harness reports crashes and hangs itself. Quick cases are tried more often than slow ones.
  char *options[] = {"capi-tests",
                     time_option,
                     length_option,
                     "-len_control=0",
                     "-timeout=0",
                     "-handle_segv=0",
                     "-entropic_scale_per_exec_time=1",
                     "-verbosity=0",
                     "-report_slow_units=1000",
                     "-print_funcs=0",
                     "-print_final_stats=1",
                     (char *)corpus,
                     NULL};
  int option_count = (int)COUNT_OF(options) - (corpus ? 1 : 2);
  _exit(driver(&option_count, &(char **){options}, run_input));
}

void report_choices(int descriptor) {
  if (!current) return;
  const char *level = getenv("CPUKERN_MAX_ISA");
  dprintf(descriptor, "FAILED: make test-c ONLY=%s ISA=%s THREADS=%s CHOICES=", current->name, level ? level : "best",
          getenv("CPUKERN_NUM_THREADS"));
  for (size_t i = 0; i < current_count; i++) dprintf(descriptor, "%02x", current_choices[i]);
  dprintf(descriptor, "\n");
}

void follow_printed_choices(const char *hex) {
  static uint8_t bytes[LONGEST_INPUT];
  size_t count = 0;
  while (count < sizeof bytes && sscanf(hex + 2 * count, "%2hhx", &bytes[count]) == 1) count++;
  follow_choices(bytes, count);
}
