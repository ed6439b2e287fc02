// Runs every registered test on each instruction set and thread count.
//
// This process never calls the library. Each test gets a fork of it, and so a library that has yet to read its
// environment, with no need for exec, a shell or /proc.
#include <getopt.h>
#include <sys/wait.h>
#include <unistd.h>

#include "internal.h"

#if defined(__x86_64__)
#define ALL_LEVELS "portable,avx2,avxvnni,avx512,avx512vnni,avx512bf16"
#elif defined(__aarch64__)
#define ALL_LEVELS "portable,neon,dotprod,i8mm"
#else
#define ALL_LEVELS "portable"
#endif

static const char USAGE[] =
    "usage: capi-tests [OPTION]...        (a LIST is separated by commas)\n"
    "  --only LIST        run the tests whose SUITE.NAME contains one of these\n"
    "  --skip LIST        leave out those that contain one of these\n"
    "  --isa LIST         default " ALL_LEVELS
    "; `best` sets no cap\n"
    "  --threads LIST     default 1,3\n"
    "  --scale PERCENT    of the random cases; default 100\n"
    "  --seed NUMBER      default 0\n"
    "  --timeout SECONDS  for one test; default 600, and 0 for none\n"
    "  --no-sparse        skip the tests that map gigabytes\n"
    "  --fuzz SECONDS     fuzz the properties for so long on each level and thread count; see `make fuzz`\n"
    "  --corpus FOLDER    where the fuzzer keeps its cases\n"
    "  --choices HEX      repeat a case that the fuzzer printed\n"
    "  --verbose          name each test as it starts\n"
    "  --list-isas        only print the instruction sets that this CPU has\n";

typedef struct {
  const char *items[32];
  size_t count;
} List;

static Test tests[2048];
static size_t test_count;
static List only, excluded, levels, thread_counts;
static unsigned scale = 100, seed, timeout = 600, fuzz_seconds;
static const char *corpus, *choices;
static bool verbose, list_levels, no_sparse;
static unsigned passed, failed;

void register_test(const char *file, const char *name, void (*body)(void), TestKind kind) {
  CHECK(test_count < COUNT_OF(tests));
  Test *test = &tests[test_count++];
  *test = (Test){.body = body, .kind = kind};
  const char *suite = basename(file);
  snprintf(test->name, sizeof test->name, "%.*s.%s", (int)strcspn(suite, "."), suite, name);
}

size_t scaled(size_t count) { return fuzz_seconds || choices ? count > 0 : (count * scale + 99) / 100; }

bool scaled_down(void) { return fuzz_seconds || choices || scale < 100; }

bool may_map_gigabytes(void) { return !no_sparse; }

static _Noreturn void exit_with_usage(void) {
  fputs(USAGE, stderr);
  exit(2);
}

static List split(const char *text) {
  List list = {0};
  for (char *item = strtok(strdup(text), ", "); item; item = strtok(NULL, ", ")) {
    if (list.count == COUNT_OF(list.items)) exit_with_usage();
    list.items[list.count++] = item;
  }
  return list;
}

static unsigned number(const char *text) {
  char *end;
  unsigned long value = strtoul(text, &end, 10);
  if (end == text || *end) exit_with_usage();
  return (unsigned)value;
}

static void parse_options(int argc, char **argv) {
  static const struct option OPTIONS[] = {
      {"only", required_argument, NULL, 'o'},    {"skip", required_argument, NULL, 'x'},
      {"isa", required_argument, NULL, 'i'},     {"threads", required_argument, NULL, 'j'},
      {"scale", required_argument, NULL, 'p'},   {"seed", required_argument, NULL, 's'},
      {"timeout", required_argument, NULL, 't'}, {"verbose", no_argument, NULL, 'v'},
      {"list-isas", no_argument, NULL, 'l'},     {"no-sparse", no_argument, NULL, 'n'},
      {"fuzz", required_argument, NULL, 'f'},    {"corpus", required_argument, NULL, 'd'},
      {"choices", required_argument, NULL, 'c'}, {NULL, 0, NULL, 0},
  };
  levels = split(ALL_LEVELS);
  thread_counts = split("1,3");
  for (int option; (option = getopt_long(argc, argv, "", OPTIONS, NULL)) != -1;) {
    switch (option) {
      case 'o':
        only = split(optarg);
        break;
      case 'x':
        excluded = split(optarg);
        break;
      case 'i':
        levels = split(optarg);
        break;
      case 'j':
        thread_counts = split(optarg);
        break;
      case 'p':
        scale = number(optarg);
        break;
      case 's':
        seed = number(optarg);
        break;
      case 't':
        timeout = number(optarg);
        break;
      case 'f':
        fuzz_seconds = number(optarg);
        break;
      case 'd':
        corpus = optarg;
        break;
      case 'c':
        choices = optarg;
        break;
      case 'n':
        no_sparse = true;
        break;
      case 'v':
        verbose = true;
        break;
      case 'l':
        list_levels = true;
        break;
      default:
        exit_with_usage();
    }
  }
  if (optind < argc || scale == 0) exit_with_usage();
}

static bool matches(const List *patterns, const char *name) {
  for (size_t i = 0; i < patterns->count; i++)
    if (strstr(name, patterns->items[i])) return true;
  return false;
}

// Returns the child's exit code, or 128 plus the signal that killed it.
static int wait_for(pid_t child) {
  int status;
  CHECK(waitpid(child, &status, 0) == child);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

// Returns false for `best`, which leaves the choice to the library.
static bool cap_at(const char *level) {
  unsetenv("CPUKERN_MAX_ISA");
  return strcmp(level, "best") != 0 && setenv("CPUKERN_MAX_ISA", level, 1) == 0;
}

static bool cpu_has(const char *level) {
  if (!cap_at(level)) return true;
  pid_t child = start_child();
  if (child == 0) _exit(strcmp(cpukern_isa(), level) == 0 ? 0 : EXIT_SKIPPED);
  int code = wait_for(child);
  if (code != 0 && code != EXIT_SKIPPED) FAIL("cpukern_isa() ended with code %d under the cap %s", code, level);
  return code == 0;
}

static void run_test(const Test *test, const char *level, const char *threads) {
  char command[256];
  snprintf(command, sizeof command, "ONLY=%.127s ISA=%s THREADS=%s SEED=%u SCALE=%u", test->name, level, threads, seed,
           scale);
  if (verbose) printf("  %s\n", test->name);
  pid_t child = start_child();
  if (child == 0) {
    alarm(timeout);
    start_reporting();
    seed_random(digest(command, strlen(command)));
    if (choices) follow_printed_choices(choices);
    run_on_small_stack(test->body);
    release_buffers(0);
    end_child();
  }
  int code = wait_for(child);
  if (code == 0) {
    passed++;
  } else if (code == EXIT_SKIPPED) {
    printf("skipped %s\n", test->name);
  } else {
    failed++;
    printf("FAILED (%s): make test-c %s\n", code > 128 ? strsignal(code - 128) : "a check", command);
  }
}

static void run_fuzzer(const Test *const *properties, size_t count) {
  pid_t child = start_child();
  if (child == 0) fuzz(properties, count, fuzz_seconds, timeout, corpus);
  wait_for(child) == 0 ? passed++ : failed++;
}

static void run_tests(const char *level, const char *threads, bool last) {
  printf("%s on %s thread%s\n", level, threads, strcmp(threads, "1") ? "s" : "");
  cap_at(level);
  setenv("CPUKERN_NUM_THREADS", threads, 1);
  static const Test *properties[COUNT_OF(tests)];
  size_t property_count = 0;
  for (const Test *test = tests; test < tests + test_count; test++) {
    if ((only.count > 0 && !matches(&only, test->name)) || matches(&excluded, test->name)) continue;
    if (test->kind == RUN_AND_FUZZ) properties[property_count++] = test;
    if (!fuzz_seconds && (last || test->kind != RUN_ONCE)) run_test(test, level, threads);
  }
  if (fuzz_seconds && property_count > 0) run_fuzzer(properties, property_count);
}

int main(int argc, char **argv) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  parse_options(argc, argv);

  List present = {0};
  for (size_t i = 0; i < levels.count; i++) {
    if (cpu_has(levels.items[i]))
      present.items[present.count++] = levels.items[i];
    else if (!list_levels)
      printf("skipped %s: this CPU does not have it\n", levels.items[i]);
  }
  if (list_levels) {
    for (size_t i = 0; i < present.count; i++) puts(present.items[i]);
    return 0;
  }
  for (size_t i = 0; i < present.count; i++)
    for (size_t j = 0; j < thread_counts.count; j++)
      run_tests(present.items[i], thread_counts.items[j], i + 1 == present.count && j + 1 == thread_counts.count);

  printf("%u passed, %u failed\n", passed, failed);
  return failed > 0 || passed == 0;
}
