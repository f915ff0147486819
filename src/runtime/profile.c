#include "runtime/profile.h"

#include <isobit/settings.h>
#include <pthread.h>
#include <string.h>

#include "runtime/affinity.h"
#include "runtime/error.h"
#include "runtime/sizes.h"
#include "runtime/system.h"

#define LEAF1_AVX (1U << 27 | 1U << 28)                          /* ECX: OSXSAVE, AVX */
#define LEAF1_FMA (1U << 12 | 1U << 29)                          /* ECX: FMA, F16C */
#define LEAF7_AVX2 (1U << 5)                                     /* EBX */
#define LEAF7_AVX512 (1U << 16 | 1U << 17 | 1U << 30 | 1U << 31) /* EBX: F, DQ, BW, VL */
#define LEAF7_VNNI (1U << 11)                                    /* ECX: AVX512_VNNI */
#define XCR0_AVX 0x06U                                           /* the OS saves XMM and YMM */

static bool has_all(uint32_t word, uint32_t bits) { return (word & bits) == bits; }

static uint32_t x86_isas(const isobit_machine_facts *facts) {
    if (!has_all(facts->cpuid1_ecx, LEAF1_AVX) || !has_all(facts->xcr0, XCR0_AVX)) return 0;
    uint32_t isas = ISOBIT_BIT(ISOBIT_ISA_AVX);
    if (!has_all(facts->cpuid1_ecx, LEAF1_FMA) || !has_all(facts->cpuid7_ebx, LEAF7_AVX2))
        return isas;
    isas |= ISOBIT_BIT(ISOBIT_ISA_AVX2);
    if (has_all(facts->cpuid7_ebx, LEAF7_AVX512) && has_all(facts->xcr0, ISOBIT_XCR0_AVX512))
        isas |= ISOBIT_BIT(ISOBIT_ISA_AVX512);
    return isas;
}

static int64_t limited(int64_t value, int64_t limit) {
    return limit > 0 ? isobit_min(value, limit) : value;
}

isobit_hardware isobit_derive_profile(const isobit_machine_facts *facts) {
    static const char *const architectures[] = {"other", "x86_64", "aarch64"};
    isobit_hardware profile = {
        .struct_size = sizeof profile,
        .architecture = architectures[facts->architecture],
        .system = facts->system ? facts->system : "other",
        .isas = ISOBIT_BIT(ISOBIT_ISA_SCALAR),
        .online_cores = isobit_max(facts->online_cores, 1),
        .l1_bytes = isobit_max(facts->cache_bytes[0], 0),
        .l2_bytes = isobit_max(facts->cache_bytes[1], 0),
        .l3_bytes = isobit_max(facts->cache_bytes[2], 0),
        .memory_bytes = limited(isobit_max(facts->physical_bytes, 0), facts->memory_limit_bytes),
        .cpus_per_core = facts->core_cpus,
        .cpus_per_l2 = facts->cache_cpus[1],
        .cpus_per_l3 = facts->cache_cpus[2],
        .efficiency_cores = facts->efficiency_cores,
    };
    if (facts->architecture == ISOBIT_X86_64) profile.isas |= x86_isas(facts);
    if (facts->architecture == ISOBIT_AARCH64 && (facts->hwcap & ISOBIT_HWCAP_ASIMD))
        profile.isas |= ISOBIT_BIT(ISOBIT_ISA_NEON);

    if (profile.isas & ISOBIT_BIT(ISOBIT_ISA_AVX512))
        profile.byte_dot = has_all(facts->cpuid7_ecx, LEAF7_VNNI);
    if (profile.isas & ISOBIT_BIT(ISOBIT_ISA_NEON))
        profile.byte_dot = (facts->hwcap & ISOBIT_HWCAP_ASIMDDP) != 0;

    int64_t cores =
        limited(limited(profile.online_cores, facts->performance_cores), facts->affinity_cores);
    profile.cores = (int32_t)limited(limited(cores, facts->quota_cores), ISOBIT_MAX_THREADS);

    const char *name = facts->cpu + strspn(facts->cpu, " ");
    size_t length = strlen(name);
    while (length && name[length - 1] == ' ') length--;
    memcpy(profile.cpu, name, length);
    return profile;
}

int64_t isobit_l2_share(const isobit_hardware *profile, int64_t threads) {
    if (profile->cpus_per_l2 <= 1) return profile->l2_bytes;
    int64_t sharing = isobit_divide_up(threads * profile->cpus_per_l2, profile->online_cores);
    return profile->l2_bytes / isobit_clamp(sharing, 1, profile->cpus_per_l2);
}

int64_t isobit_l3_share(const isobit_hardware *profile) {
    return profile->l3_bytes / limited(isobit_max(profile->cores, 1), profile->cpus_per_l3);
}

bool isobit_threads_are_uneven(const isobit_hardware *profile, int64_t threads) {
    if (!profile->efficiency_cores && profile->cpus_per_core <= 1) return false;
    int64_t fast_cpus = profile->online_cores - profile->efficiency_cores;
    if (threads * isobit_max(profile->cpus_per_core, 1) <= fast_cpus) return false;
    return profile->efficiency_cores || threads < fast_cpus;
}

uint32_t isobit_capped_isas(uint32_t isas, isobit_isa cap) {
    switch (cap) {
    case ISOBIT_ISA_SCALAR: return isas & ISOBIT_BIT(ISOBIT_ISA_SCALAR);
    case ISOBIT_ISA_AVX:
        return isas & ~(ISOBIT_BIT(ISOBIT_ISA_AVX2) | ISOBIT_BIT(ISOBIT_ISA_AVX512));
    case ISOBIT_ISA_AVX2: return isas & ~ISOBIT_BIT(ISOBIT_ISA_AVX512);
    default: return isas;
    }
}

static isobit_hardware this_machine;

static void probe(void) {
    isobit_machine_facts facts = {0};
    isobit_probe_machine(&facts);
    facts.affinity_cores = isobit_process_cores();
#ifdef __APPLE__
    isobit_read_macos_facts(isobit_sysctl, &facts);
#else
    isobit_read_linux_facts("", &facts);
#endif
#ifdef ISOBIT_IDLE_AVX512 /* a test build, which neither optimizes nor instruments those kernels   \
                           */
    facts.cpuid7_ebx &= ~LEAF7_AVX512;
#endif
    this_machine = isobit_derive_profile(&facts);
}

const isobit_hardware *isobit_profile(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, probe);
    return &this_machine;
}

isobit_status isobit_get_hardware(isobit_hardware *hardware) {
    return isobit_export_struct(hardware, isobit_profile(), sizeof *hardware);
}
