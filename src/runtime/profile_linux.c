/* Kinds of cores, caches and cgroup limits, from the files that Linux keeps them in. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/profile.h"
#include "runtime/sizes.h"
#include "runtime/system.h"

enum { PATH_BYTES = 1024, VALUE_BYTES = 64, LIST_BYTES = 4096, MAX_CPUS = 1 << 14 };

static bool read_value(const char *folder, const char *name, char value[VALUE_BYTES]) {
    char path[PATH_BYTES + VALUE_BYTES];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return isobit_read_text(path, value, VALUE_BYTES);
}

/* Number `field` (from 0) of a file. "max", like a missing file, gives 0. */
static int64_t read_number(const char *folder, const char *name, int field) {
    char value[VALUE_BYTES];
    if (!read_value(folder, name, value)) return 0;
    char *rest = value;
    int64_t number = 0;
    for (int i = 0; i <= field; i++) number = strtoll(rest, &rest, 10);
    return number;
}

/* The CPUs in a list such as "0-7,96-103". A missing file has none. */
static int64_t count_cpus(const char *folder, const char *name) {
    char path[PATH_BYTES + VALUE_BYTES], list[LIST_BYTES];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    if (!isobit_read_text(path, list, sizeof list)) return 0;
    int64_t count = 0;
    for (char *next = list; *next >= '0' && *next <= '9'; next += *next == ',') {
        int64_t first = strtoll(next, &next, 10);
        int64_t last = *next == '-' ? strtoll(next + 1, &next, 10) : first;
        if (last < first || last >= MAX_CPUS) return 0;
        count += last - first + 1;
    }
    return count;
}

static int64_t read_capacity(const char *root, int64_t cpu) {
    char folder[PATH_BYTES];
    snprintf(folder, sizeof folder, "%s/sys/devices/system/cpu/cpu%d", root, (int)cpu);
    return read_number(folder, "cpu_capacity", 0);
}

/* Counts the efficiency cores, and returns a fast CPU. Intel's have a PMU of their own, and come
 * last. Arm's are known by their capacity, on a scale that ends at 1,024, and often come first. */
static int64_t read_kinds(const char *root, isobit_machine_facts *facts) {
    facts->efficiency_cores = count_cpus(root, "sys/devices/cpu_atom/cpus");
    if (facts->architecture != ISOBIT_AARCH64) return 0;
    int64_t fastest = 0, highest = 0;
    for (int64_t cpu = 0; cpu < facts->online_cores; cpu++) {
        int64_t capacity = read_capacity(root, cpu);
        if (capacity <= 0) break;
        if (capacity > highest) highest = capacity, fastest = cpu;
        facts->efficiency_cores += capacity < 1024 * 2 / 3;
    }
    return fastest;
}

static void read_core(const char *root, int64_t cpu, isobit_machine_facts *facts) {
    char folder[PATH_BYTES], type[VALUE_BYTES];
    size_t top =
        (size_t)snprintf(folder, sizeof folder, "%s/sys/devices/system/cpu/cpu%d", root, (int)cpu);
    if (top >= sizeof folder) return;
    facts->core_cpus = count_cpus(folder, "topology/thread_siblings_list");
    for (int index = 0; index < 8; index++) {
        snprintf(folder + top, sizeof folder - top, "/cache/index%d", index);
        if (!read_value(folder, "type", type)) return;
        int64_t level = read_number(folder, "level", 0), kib = read_number(folder, "size", 0);
        if (strncmp(type, "Instruction", 11) == 0 || level < 1 || level > 3 || kib <= 0) continue;
        facts->cache_bytes[level - 1] = kib * ISOBIT_KIB;
        facts->cache_cpus[level - 1] = count_cpus(folder, "shared_cpu_list");
    }
}

static void tighten(int64_t *limit, int64_t candidate) {
    if (candidate > 0 && (*limit <= 0 || candidate < *limit)) *limit = candidate;
}

static void tighten_quota(isobit_machine_facts *facts, int64_t quota, int64_t period) {
    if (period > 0) tighten(&facts->quota_cores, isobit_divide_up(quota, period));
}

/* A group is bound by each ancestor's limits. Walking up also reaches the group of a container,
 * which is mounted at the top while its listed path is the host's. */
static void read_group(const char *root, const char *controllers, const char *group,
                       isobit_machine_facts *facts) {
    char folder[PATH_BYTES];
    size_t top = (size_t)snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%s", root, controllers);
    if (top >= sizeof folder) return;
    snprintf(folder + top, sizeof folder - top, "%s", group);
    for (char *end = folder + strlen(folder); end; end = strrchr(folder + top, '/')) {
        *end = '\0';
        tighten_quota(facts, read_number(folder, "cpu.max", 0), read_number(folder, "cpu.max", 1));
        tighten_quota(facts, read_number(folder, "cpu.cfs_quota_us", 0),
                      read_number(folder, "cpu.cfs_period_us", 0));
        tighten(&facts->memory_limit_bytes, read_number(folder, "memory.max", 0));
        tighten(&facts->memory_limit_bytes, read_number(folder, "memory.limit_in_bytes", 0));
    }
}

/* Each line is "id:controllers:path". Version 2 has no controllers and mounts at the top. */
static void read_cgroups(const char *root, isobit_machine_facts *facts) {
    char path[PATH_BYTES], listing[4096];
    snprintf(path, sizeof path, "%s/proc/self/cgroup", root);
    if (!isobit_read_text(path, listing, sizeof listing)) return;
    char *rest = NULL;
    for (char *line = strtok_r(listing, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        char *controllers = strchr(line, ':');
        char *group = controllers ? strchr(++controllers, ':') : NULL;
        if (!group) continue;
        *group++ = '\0';
        if (!*controllers || strstr(controllers, "cpu") || strstr(controllers, "memory"))
            read_group(root, controllers, group, facts);
    }
}

void isobit_read_linux_facts(const char *root, isobit_machine_facts *facts) {
    read_core(root, read_kinds(root, facts), facts);
    read_cgroups(root, facts);
}
