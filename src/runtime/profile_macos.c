/* Cores, caches and the CPU's name, from the sysctl values that macOS keeps them in. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/profile.h"
#include "runtime/sizes.h"

enum { NAME_BYTES = 64, MAX_LEVELS = 8 };

/* Values have 32 or 64 bits, and every Mac is little-endian. A missing one gives 0. */
static int64_t read_number(isobit_sysctl_fn *ask, const char *name) {
    int64_t value = 0;
    return ask(name, &value, sizeof value) ? value : 0;
}

static void read_string(isobit_sysctl_fn *ask, const char *name, char text[NAME_BYTES]) {
    memset(text, 0, NAME_BYTES);
    if (!ask(name, text, NAME_BYTES - 1)) text[0] = '\0';
}

/* An efficiency core would hold up the others. Levels go by name, since some chips have two fast
 * kinds and no slow one. */
static int64_t count_performance_cores(isobit_sysctl_fn *ask) {
    int64_t cores = 0, levels = isobit_min(read_number(ask, "hw.nperflevels"), MAX_LEVELS);
    for (int level = 0; level < levels; level++) {
        char key[NAME_BYTES], kind[NAME_BYTES];
        snprintf(key, sizeof key, "hw.perflevel%d.name", level);
        read_string(ask, key, kind);
        if (level > 0 && (!*kind || strcmp(kind, "Efficiency") == 0)) continue;
        snprintf(key, sizeof key, "hw.perflevel%d.logicalcpu", level);
        cores += read_number(ask, key);
    }
    return cores;
}

/* On Apple's chips the plain names describe the slowest cores, and a cluster shares its L2. */
static void read_caches(isobit_sysctl_fn *ask, isobit_machine_facts *facts) {
    int64_t sharing = read_number(ask, "hw.perflevel0.cpusperl2");
    if (facts->architecture == ISOBIT_AARCH64 && sharing > 0) {
        facts->cache_bytes[0] = read_number(ask, "hw.perflevel0.l1dcachesize");
        facts->cache_bytes[1] = read_number(ask, "hw.perflevel0.l2cachesize") / sharing;
    } else {
        facts->cache_bytes[0] = read_number(ask, "hw.l1dcachesize");
        facts->cache_bytes[1] = read_number(ask, "hw.l2cachesize");
    }
    facts->cache_bytes[2] = read_number(ask, "hw.l3cachesize");
}

/* A thread's XCR0 shows AVX-512 only after its first such instruction. Before Darwin 21.3 (macOS
 * 12.2), a signal could clear the mask registers. */
static bool saves_avx512(isobit_sysctl_fn *ask) {
    char release[NAME_BYTES], *rest = NULL;
    read_string(ask, "kern.osrelease", release);
    long major = strtol(release, &rest, 10), minor = *rest ? strtol(rest + 1, NULL, 10) : 0;
    return read_number(ask, "hw.optional.avx512f") && (major > 21 || (major == 21 && minor >= 3));
}

void isobit_read_macos_facts(isobit_sysctl_fn *ask, isobit_machine_facts *facts) {
    facts->system = "macos";
    read_string(ask, "machdep.cpu.brand_string", facts->cpu);
    facts->physical_bytes = read_number(ask, "hw.memsize");
    facts->performance_cores = count_performance_cores(ask);
    read_caches(ask, facts);
    facts->xcr0 &= ~ISOBIT_XCR0_AVX512;
    if (saves_avx512(ask)) facts->xcr0 |= ISOBIT_XCR0_AVX512;
}
