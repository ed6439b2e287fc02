// The shared library as a file: its list of exports, and loading it at run time.
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sample.h"

// Exports that change the whole process, and so cannot be called among other threads' samples.
static const char *const WITHOUT_SAMPLE[] = {"cpukern_set_num_threads"};

static const char *map_library(size_t *bytes) {
  Dl_info library;
  struct stat status;
  CHECK(dladdr(cpukern_version(), &library));
  int file = open(library.dli_fname, O_RDONLY);
  CHECK_EQ(fstat(file, &status), 0);
  const char *contents = mmap(NULL, *bytes = (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
  CHECK(contents != MAP_FAILED);
  close(file);
  return contents;
}

// An export is known to be called by the trap that is set on its first instruction.
static struct Export {
  const char *name;
  char *code, first_bytes[4];
  volatile bool called;
} exports[512];
static size_t export_count;

static void list_exports(void) {
  size_t bytes;
  const char *file = map_library(&bytes);
  const ElfW(Shdr) *sections = (const void *)(file + ((const ElfW(Ehdr) *)file)->e_shoff), *table = sections;
  while (table->sh_type != SHT_DYNSYM) table++;
  const ElfW(Sym) *symbols = (const void *)(file + table->sh_offset);
  for (size_t i = 0; i < table->sh_size / sizeof *symbols; i++) {
    if (symbols[i].st_shndx == SHN_UNDEF || ELF64_ST_TYPE(symbols[i].st_info) != STT_FUNC) continue;
    CHECK(export_count < COUNT_OF(exports));
    struct Export *entry = &exports[export_count++];
    entry->name = file + sections[table->sh_link].sh_offset + symbols[i].st_name;
    entry->code = dlsym(RTLD_NEXT, entry->name);
    memcpy(entry->first_bytes, entry->code, sizeof entry->first_bytes);
  }
}

static void set_first_bytes(const struct Export *entry, const char *bytes) {
  memcpy(entry->code, bytes, sizeof entry->first_bytes);
  __builtin___clear_cache(entry->code, entry->code + sizeof entry->first_bytes);
}

static void set_trap(const struct Export *entry) {
  uintptr_t page = (uintptr_t)getpagesize();
  if (mprotect((void *)((uintptr_t)entry->code / page * page), page, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
    skip("code cannot be made writable here");
  // Undefined on both x86-64 and Arm.
  set_first_bytes(entry, "\x0F\x0B\0\0");
}

static void note_call(int number, siginfo_t *fault, void *context) {
  (void)context;
  bool known = false;
  for (struct Export *entry = exports; entry < exports + export_count; entry++) {
    if (entry->code != fault->si_addr) continue;
    set_first_bytes(entry, entry->first_bytes);
    known = entry->called = true;
  }
  if (!known) signal(number, SIG_DFL);
}

TEST_ONCE(every_export_has_a_sample) {
  prepare_samples(1);
  void *out = new_buffer(SAMPLE_BYTES);
  list_exports();
  CHECK(export_count > 0);
  CHECK_EQ(sigaction(SIGILL, &(struct sigaction){.sa_sigaction = note_call, .sa_flags = SA_SIGINFO}, NULL), 0);
  for (size_t i = 0; i < export_count; i++) set_trap(&exports[i]);
  FOR_SAMPLES(sample) run_sample(sample, out);
  describe("every sample");

  size_t missing = 0;
  for (const struct Export *entry = exports; entry < exports + export_count; entry++) {
    bool settled = entry->called;
    for (size_t i = 0; i < COUNT_OF(WITHOUT_SAMPLE); i++) settled |= strcmp(entry->name, WITHOUT_SAMPLE[i]) == 0;
    if (!settled) missing++, printf("  no SAMPLE calls %s\n", entry->name);
  }
  CHECK_EQ(missing, 0);
}

// A number from /proc/self/status.
static long process_status(const char *field) {
  char text[4096] = {0};
  int file = open("/proc/self/status", O_RDONLY);
  if (file < 0) skip("no /proc");
  CHECK(read(file, text, sizeof text - 1) > 0 && strstr(text, field));
  close(file);
  return atol(strstr(text, field) + strlen(field));
}

static void *convolve_ones(void *library) {
  enum { CHANNELS = 128, SIDE = 40 };
  static int8_t ones[CHANNELS * SIDE * SIDE], output[CHANNELS * (SIDE - 2) * (SIDE - 2)];
  memset(ones, 1, sizeof ones);
  memset(output, 0, sizeof output);
  __typeof__(native_conv_int8) *convolve = dlsym(library, "native_conv_int8");
  CHECK(convolve && convolve != native_conv_int8);
  CHECK_EQ(convolve(ones, ones, NULL, output, 1, CHANNELS, SIDE, SIDE, CHANNELS, 3, 3, 1, 1, 0, 0, 0, 0, 1, 1, 0, 0, 0,
                    0, 1, 4, 0),
           0);
  CHECK(output[0] == CHANNELS * 9 / 16 && memcmp(output, output + 1, sizeof output - 1) == 0);
  return NULL;
}

static void load_call_and_unload(const char *path) {
  void *library = dlopen(path, RTLD_NOW);
  if (!library) FAIL("%s", dlerror());
  join_thread(start_thread(convolve_ones, library));
  CHECK_EQ(dlclose(library), 0);
}

TEST_ONCE(loading_and_unloading_leaves_nothing_behind) {
  // The harness holds the library itself open, so this loads a copy.
  size_t bytes;
  const char *contents = map_library(&bytes);
  int copy = memfd_create("libcpukern", 0);
  CHECK_EQ(write(copy, contents, bytes), bytes);
  char path[32];
  snprintf(path, sizeof path, "/proc/self/fd/%d", copy);
  setenv("CPUKERN_NUM_THREADS", "2", 1);
  long threads = process_status("Threads:");

  for (int i = 0; i < 5; i++) load_call_and_unload(path);
  size_t heap = heap_bytes();
  long resident_kib = process_status("VmRSS:");
  FOR_CASES(200) load_call_and_unload(path);
  CHECK_EQ(threads_started(), 1);
  // The worker, and perhaps the last caller on its way out.
  CHECK_AT_MOST(process_status("Threads:"), threads + 2);
  CHECK_AT_MOST(heap_bytes(), heap + 4 * KIB);
  CHECK_AT_MOST(process_status("VmRSS:"), resident_kib + 2048);
}
