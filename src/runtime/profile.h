/* The hardware profile is a pure function of raw facts, so that tests can replay any machine. */
#ifndef ISOBIT_RUNTIME_PROFILE_H
#define ISOBIT_RUNTIME_PROFILE_H

#include <isobit/hardware.h>
#include <stdbool.h>
#include <string.h>

typedef enum isobit_architecture {
    ISOBIT_OTHER_ARCHITECTURE,
    ISOBIT_X86_64,
    ISOBIT_AARCH64
} isobit_architecture;

#define ISOBIT_XCR0_AVX512 0xE0U /* the OS saves opmasks and all of ZMM */
#define ISOBIT_HWCAP_ASIMD 2U    /* AT_HWCAP bit 1 */
#define ISOBIT_HWCAP_ASIMDDP (1U << 20)

/* A count or size that is not positive is unknown, or no limit. */
typedef struct isobit_machine_facts {
    isobit_architecture architecture;
    char cpu[64];
    uint32_t cpuid1_ecx, cpuid7_ebx, xcr0, cpuid7_ecx;
    uint64_t hwcap;
    int64_t online_cores, affinity_cores, quota_cores, performance_cores;
    int64_t cache_bytes[3];
    int64_t physical_bytes, memory_limit_bytes;
    const char *system; /* NULL for "other" */
    int64_t core_cpus, cache_cpus[3], efficiency_cores;
} isobit_machine_facts;

/* Adds the kinds of cores, their caches and the cgroup limits found in /proc and /sys under `root`
 * ("" for this machine). */
void isobit_read_linux_facts(const char *root, isobit_machine_facts *facts);

/* Reads a sysctl value of at most `capacity` bytes, or gives false. */
typedef bool isobit_sysctl_fn(const char *name, void *value, size_t capacity);

/* Adds what macOS knows to what the CPU said. */
void isobit_read_macos_facts(isobit_sysctl_fn *ask, isobit_machine_facts *facts);

isobit_hardware isobit_derive_profile(const isobit_machine_facts *facts);

/* This machine's profile, probed at the first call. */
const isobit_hardware *isobit_profile(void);

/* What each of a call's threads has of L2, if the system spreads them out; 0 if unknown. */
int64_t isobit_l2_share(const isobit_hardware *profile, int64_t threads);

/* What a thread has of L3 while all usable cores are busy; 0 if unknown. */
int64_t isobit_l3_share(const isobit_hardware *profile);

/* Whether some of that many threads will run much slower than others: on efficiency cores, or two
 * to a core while others have their own. Equal shares of the work then end far apart. */
bool isobit_threads_are_uneven(const isobit_hardware *profile, int64_t threads);

/* The members of the set `isas` that the cap admits. */
uint32_t isobit_capped_isas(uint32_t isas, isobit_isa cap);

/* For tuning alone. */
static inline bool isobit_is_amd(const isobit_hardware *profile) {
    return strncmp(profile->cpu, "AMD", 3) == 0;
}

#endif
