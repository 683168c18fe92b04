#include "server/support/files.h"
#include "server/work/machine.h"
#include "tests/unit/harness.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *position) {
    (void)status, (void)kind, (void)position;
    return remove(path);
}

/* `files` alternates paths and contents. */
static cgroup_limits limits_of_tree(const char *const *files) {
    char root[] = "/tmp/mrfd-cgroup-XXXXXX", path[PATH_MAX];
    mrf_error error;
    CHECK(mkdtemp(root));
    for (; *files; files += 2) {
        snprintf(path, sizeof path, "%s/%s", root, files[0]);
        char *slash = strrchr(path, '/');
        *slash = '\0';
        CHECK_OK(folder_create(path, 0700, &error), error);
        *slash = '/';
        CHECK_OK(file_write(path, files[1], strlen(files[1]), 0600, false, &error), error);
    }
    snprintf(path, sizeof path, "%s/membership", root);
    const cgroup_limits limits = machine_cgroup_limits(path, root);
    CHECK(nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
    return limits;
}

TEST(machine_takes_the_tightest_cgroup_2_limits_on_the_path) {
    /* clang-format off */
    const cgroup_limits limits = limits_of_tree((const char *[]){
        "membership", "0::/pod/app\n",
        "pod/cpu.max", "150000 100000\n",
        "pod/app/cpu.max", "max 100000\n",
        "pod/memory.max", "max\n",
        "pod/app/memory.max", "1073741824\n", NULL});
    /* clang-format on */
    CHECK(limits.cpus == 1.5 && limits.memory_bytes == 1073741824);
}

TEST(machine_finds_cgroup_limits_at_a_containers_root) {
    /* clang-format off */
    const cgroup_limits first = limits_of_tree((const char *[]){
        "membership", "4:memory:/docker/abc\n1:cpu,cpuacct:/docker/abc\n",
        "cpu,cpuacct/cpu.cfs_quota_us", "300000\n",
        "cpu,cpuacct/cpu.cfs_period_us", "100000\n",
        "memory/memory.limit_in_bytes", "536870912\n", NULL});
    /* clang-format on */
    CHECK(first.cpus == 3 && first.memory_bytes == 536870912);
    CHECK(limits_of_tree((const char *[]){"membership", "0::/\n", "cpu.max", "50000 100000\n", NULL}).cpus ==
          0.5);
}

TEST(machine_reads_no_quota_as_no_limit) {
    const cgroup_limits limits =
        limits_of_tree((const char *[]){"membership", "1:cpu:/\n", "cpu/cpu.cfs_quota_us", "-1\n",
                                        "cpu/cpu.cfs_period_us", "100000\n", NULL});
    CHECK(isinf(limits.cpus) && isinf(limits.memory_bytes));
}
