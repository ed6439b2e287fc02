// The default thread count under cgroup quotas, which are mock files in a temporary root folder.
#include <ftw.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include "harness.h"

typedef struct {
  const char *path, *text;
} File;

static void create(const File *file) {
  char path[128];
  snprintf(path, sizeof path, "%s", file->path);
  for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
    *slash = '\0';
    mkdir(path, 0700);
  }
  FILE *stream = fopen(path, "w");
  CHECK(stream && fputs(file->text, stream) >= 0 && fclose(stream) == 0);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
  (void)status, (void)kind, (void)walk;
  return remove(path);
}

// `files` ends with an empty one.
static void check_count(const File *files, int quota) {
  cpu_set_t allowed;
  CHECK_EQ(sched_getaffinity(0, sizeof allowed, &allowed), 0);
  if (CPU_COUNT(&allowed) < 2) skip("a quota makes no difference on one CPU");
  if (chroot("/") != 0) skip("changing the root folder is not permitted");
  char root[] = "/tmp/cpukern-quota-XXXXXX";
  if (!mkdtemp(root)) skip("no /tmp");
  IN_CHILD {
    CHECK(chroot(root) == 0 && chdir("/") == 0);
    for (const File *file = files; file->path; file++) create(file);
    unsetenv("CPUKERN_NUM_THREADS");
    CHECK_EQ(cpukern_num_threads(), quota < CPU_COUNT(&allowed) ? quota : CPU_COUNT(&allowed));
  }
  CHECK_EQ(nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

static void check_version_2(const char *parent, const char *own, int quota) {
  describe("cpu.max is %s, below %s", own, parent);
  const File files[] = {{"proc/self/cgroup", "0::/pod/app\n"},
                        {"sys/fs/cgroup/pod/cpu.max", parent},
                        {"sys/fs/cgroup/pod/app/cpu.max", own},
                        {"sys/fs/cgroup/pod/app/cgroup.controllers", "cpu\n"},
                        {NULL, NULL}};
  check_count(files, quota);
}

TEST_ONCE(version_2) {
  check_version_2("max 100000", "max 100000", 1024);
  check_version_2("max 100000", "200000 100000", 2);
  check_version_2("max 100000", "150000 100000", 1);
  check_version_2("max 100000", "20000 100000", 1);
  check_version_2("100000 100000", "400000 100000", 1);
}

static void check_version_1(const char *parent, const char *own, int quota) {
  describe("cpu.cfs_quota_us is %s, below %s", own, parent);
  const File files[] = {{"proc/self/cgroup", "3:cpu,cpuacct:/pod/app\n0::/\n"},
                        {"sys/fs/cgroup/cpu,cpuacct/pod/cpu.cfs_quota_us", parent},
                        {"sys/fs/cgroup/cpu,cpuacct/pod/cpu.cfs_period_us", "100000"},
                        {"sys/fs/cgroup/cpu,cpuacct/pod/app/cpu.cfs_quota_us", own},
                        {"sys/fs/cgroup/cpu,cpuacct/pod/app/cpu.cfs_period_us", "100000"},
                        {NULL, NULL}};
  check_count(files, quota);
}

TEST_ONCE(version_1) {
  check_version_1("-1", "-1", 1024);
  check_version_1("-1", "100000", 1);
  check_version_1("100000", "-1", 1);
}

// A container sees its own group at the root of the mount, whatever the group's path is.
TEST_ONCE(containers) {
  const File version_1[] = {
      {"proc/self/cgroup", "3:cpu,cpuacct:/box/7\n"},
      {"proc/self/mountinfo", "30 20 0:27 /box/7 /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n"},
      {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "100000"},
      {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000"},
      {NULL, NULL}};
  check_count(version_1, 1);
  const File version_2[] = {{"proc/self/cgroup", "0::/\n"},
                            {"sys/fs/cgroup/cpu.max", "100000 100000"},
                            {"sys/fs/cgroup/cgroup.controllers", "cpu\n"},
                            {NULL, NULL}};
  check_count(version_2, 1);
}
