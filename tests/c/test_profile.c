/* Replays machines through the profile. */
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "check.h"
#include "machines.h"
#include "runtime/profile.h"
#include "runtime/settings.h"
#include "runtime/sizes.h"

#define SCALAR ISOBIT_BIT(ISOBIT_ISA_SCALAR)
#define UP_TO_AVX (SCALAR | ISOBIT_BIT(ISOBIT_ISA_AVX))
#define UP_TO_AVX2 (UP_TO_AVX | ISOBIT_BIT(ISOBIT_ISA_AVX2))
#define UP_TO_AVX512 (UP_TO_AVX2 | ISOBIT_BIT(ISOBIT_ISA_AVX512))
#define WITH_NEON (SCALAR | ISOBIT_BIT(ISOBIT_ISA_NEON))

static uint32_t x86(uint32_t leaf1_ecx, uint32_t leaf7_ebx, uint32_t xcr0) {
    isobit_machine_facts facts = {ISOBIT_X86_64, "", leaf1_ecx, leaf7_ebx, xcr0, .hwcap = ~0U};
    return isobit_derive_profile(&facts).isas;
}

static void instruction_sets_need_the_cpu_and_the_os(void) {
    const uint32_t modern = 0x7FFEFBFF, avx512 = 0xD39FFFFB, only_avx512f = 0x1C0D23AB;
    CHECK(x86(modern, avx512, 0xE7) == UP_TO_AVX512);
    CHECK(x86(modern, avx512, 0x07) == UP_TO_AVX2); /* in CPUID, but the OS does not save ZMM */
    CHECK(x86(modern, avx512, 0x67) == UP_TO_AVX2);
    CHECK(x86(modern, avx512, 0x03) == SCALAR);
    CHECK(x86(modern & ~(1U << 27), avx512, 0xE7) == SCALAR); /* no OSXSAVE */
    CHECK(x86(modern, only_avx512f, 0xE7) == UP_TO_AVX2);
    CHECK(x86(modern & ~(1U << 12), avx512, 0xE7) == UP_TO_AVX); /* FMA masked by a hypervisor */
    CHECK(x86(modern, 0, 0x07) == UP_TO_AVX);                    /* FMA without AVX2 */

    isobit_machine_facts arm = {.architecture = ISOBIT_AARCH64, .hwcap = 0x3};
    CHECK(isobit_derive_profile(&arm).isas == WITH_NEON);
    arm.hwcap = 0x1;
    CHECK(isobit_derive_profile(&arm).isas == SCALAR);
}

static void a_cap_only_lowers(void) {
    CHECK(isobit_capped_isas(UP_TO_AVX512, ISOBIT_ISA_AVX2) == UP_TO_AVX2);
    CHECK(isobit_capped_isas(UP_TO_AVX512, ISOBIT_ISA_AVX) == UP_TO_AVX);
    CHECK(isobit_capped_isas(UP_TO_AVX, ISOBIT_ISA_AVX512) == UP_TO_AVX);
    CHECK(isobit_capped_isas(UP_TO_AVX2, ISOBIT_ISA_NEON) == UP_TO_AVX2);
    CHECK(isobit_capped_isas(WITH_NEON, ISOBIT_ISA_AVX2) == WITH_NEON);
    CHECK(isobit_capped_isas(WITH_NEON, ISOBIT_ISA_SCALAR) == SCALAR);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

/* A machine with these files: pairs of path and content, then NULL. */
static isobit_hardware replay(isobit_machine_facts facts, const char *const *files) {
    char root[] = "/tmp/isobit-profile-XXXXXX";
    CHECK(mkdtemp(root));
    for (; *files; files += 2) {
        char path[256];
        snprintf(path, sizeof path, "%s/%s", root, files[0]);
        for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
            *slash = '\0';
            mkdir(path, 0700);
            *slash = '/';
        }
        FILE *file = fopen(path, "w");
        CHECK(file && fputs(files[1], file) >= 0 && fclose(file) == 0);
    }
    isobit_read_linux_facts(root, &facts);
    CHECK(nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
    return isobit_derive_profile(&facts);
}

#define FILES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define REPLAY(affinity, ...)                                                                      \
    replay((isobit_machine_facts){.online_cores = 64,                                              \
                                  .affinity_cores = (affinity),                                    \
                                  .physical_bytes = INT64_C(256) << 30},                           \
           FILES(__VA_ARGS__))

static void a_quota_of_two_on_64_cores_gives_two_threads(void) {
    isobit_hardware profile = REPLAY(64, "proc/self/cgroup", "0::/\n", "sys/fs/cgroup/cpu.max",
                                     "200000 100000\n", "sys/fs/cgroup/memory.max", "1073741824\n");
    CHECK(profile.cores == 2 && profile.online_cores == 64 && profile.memory_bytes == 1 << 30);
    isobit_settings none = {0};
    CHECK(isobit_derive_conditions(&profile, &none, &none).settings.threads == 2);
}

static void the_tightest_limit_wins(void) {
    CHECK(REPLAY(64, "proc/self/cgroup", "0::/a/b\n", "sys/fs/cgroup/a/b/cpu.max", "max 100000\n",
                 "sys/fs/cgroup/a/cpu.max", "250000 100000\n", "sys/fs/cgroup/cpu.max",
                 "800000 100000\n")
              .cores == 3);
    CHECK(
        REPLAY(4, "proc/self/cgroup", "0::/\n", "sys/fs/cgroup/cpu.max", "800000 100000\n").cores ==
        4);
    CHECK(
        REPLAY(64, "proc/self/cgroup", "0::/\n", "sys/fs/cgroup/cpu.max", "1000 100000\n").cores ==
        1);
}

static void version_one_cgroups_are_read_in_a_container(void) {
    isobit_hardware profile =
        REPLAY(64, "proc/self/cgroup", "5:memory:/docker/f00\n4:cpu,cpuacct:/docker/f00\n0::/\n",
               "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "200000\n",
               "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n",
               "sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    CHECK(profile.cores == 2 && profile.memory_bytes == INT64_C(256) << 30);
}

static void absent_or_odd_limits_are_no_limits(void) {
    CHECK(REPLAY(0, "proc/version", "").cores == 64);
    CHECK(REPLAY(64, "proc/self/cgroup", "junk\n1:cpu:/\n", "sys/fs/cgroup/cpu/cpu.cfs_quota_us",
                 "-1\n", "sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n")
              .cores == 64);
    CHECK(REPLAY(64, "proc/self/cgroup", "0::/\n", "sys/fs/cgroup/cpu.max", "5 0").cores == 64);
}

#define CACHE(index, type, level, size)                                                            \
    "sys/devices/system/cpu/cpu0/cache/index" index "/type", type,                                 \
        "sys/devices/system/cpu/cpu0/cache/index" index "/level", level,                           \
        "sys/devices/system/cpu/cpu0/cache/index" index "/size", size

static void caches_are_the_data_caches(void) {
    isobit_hardware profile = REPLAY(64, CACHE("0", "Data\n", "1\n", "48K\n"),
                                     CACHE("1", "Instruction\n", "1\n", "32K\n"),
                                     CACHE("2", "Unified\n", "2\n", "2048K\n"));
    CHECK(profile.l1_bytes == 48 * ISOBIT_KIB && profile.l2_bytes == 2 * ISOBIT_MIB);
    CHECK(profile.l3_bytes == 0);
}

#define CPU(number, name) ("sys/devices/system/cpu/cpu" number "/" name)
#define LEVEL_OF(cpu, index, level, size, sharing)                                                 \
    CPU(cpu, "cache/index" index "/type"), "Unified\n", CPU(cpu, "cache/index" index "/level"),    \
        level, CPU(cpu, "cache/index" index "/size"), size,                                        \
        CPU(cpu, "cache/index" index "/shared_cpu_list"), sharing
#define CORE(cpu, siblings, l1, l2, l3, l3_cpus)                                                   \
    CPU(cpu, "topology/thread_siblings_list"), siblings, LEVEL_OF(cpu, "0", "1", l1, siblings),    \
        LEVEL_OF(cpu, "1", "2", l2, siblings), LEVEL_OF(cpu, "2", "3", l3, l3_cpus)
#define LINUX(architecture, cpus, ...)                                                             \
    replay((isobit_machine_facts){ISOBIT_##architecture, .online_cores = (cpus)},                  \
           FILES(__VA_ARGS__))

static void check_cores(isobit_hardware found, const isobit_hardware *known) {
    CHECK(found.cores == known->cores && found.efficiency_cores == known->efficiency_cores);
    CHECK(found.l1_bytes == known->l1_bytes && found.cpus_per_core == known->cpus_per_core);
    CHECK(found.l2_bytes == known->l2_bytes && found.cpus_per_l2 == known->cpus_per_l2);
    CHECK(found.l3_bytes == known->l3_bytes && found.cpus_per_l3 == known->cpus_per_l3);
}

static void siblings_slices_and_slow_cores_are_counted(void) {
    check_cores(LINUX(X86_64, 192, CORE("0", "0,96\n", "32K", "1024K", "32768K", "0-7,96-103\n")),
                &chiplet_server);
    check_cores(LINUX(X86_64, 20, CORE("0", "0-1\n", "48K", "1280K", "24576K", "0-19\n"),
                      "sys/devices/cpu_atom/cpus", "12-19\n"),
                &hybrid_laptop);
    check_cores(LINUX(AARCH64, 64, CORE("0", "0\n", "64K", "1024K", "32768K", "0-63\n"),
                      CPU("0", "cpu_capacity"), "1024\n", CPU("1", "cpu_capacity"), "1024\n"),
                &arm_server);

    isobit_hardware board =
        LINUX(AARCH64, 4, CORE("0", "0", "32K", "128K", "3072K", "0-3"),
              CORE("3", "3", "64K", "512K", "3072K", "0-3"), CPU("0", "cpu_capacity"), "414",
              CPU("1", "cpu_capacity"), "414", CPU("2", "cpu_capacity"), "870",
              CPU("3", "cpu_capacity"), "1024");
    CHECK(board.efficiency_cores == 2 && board.l2_bytes == 512 * ISOBIT_KIB);

    isobit_hardware odd =
        LINUX(X86_64, 8, CORE("0", "7-3", "32K", "512K", "8192K", "0-99999999999999999999"),
              "sys/devices/cpu_atom/cpus", "\n");
    CHECK(!odd.cpus_per_core && !odd.cpus_per_l3 && !odd.efficiency_cores);
    CHECK(isobit_l2_share(&odd, 8) == 512 * ISOBIT_KIB && isobit_l3_share(&odd) == ISOBIT_MIB);
}

static void threads_share_caches_and_cores_once_they_must(void) {
    CHECK(isobit_l2_share(&chiplet_server, 96) == ISOBIT_MIB);
    CHECK(isobit_l2_share(&chiplet_server, 97) == ISOBIT_MIB / 2);
    CHECK(isobit_l2_share(&arm_server, 1024) == ISOBIT_MIB);
    CHECK(isobit_l3_share(&chiplet_server) == 2 * ISOBIT_MIB);
    CHECK(isobit_l3_share(&arm_server) == ISOBIT_MIB / 2);
    for (int64_t threads = 1; threads <= 192; threads++) {
        CHECK(isobit_threads_are_uneven(&chiplet_server, threads) ==
              (threads > 96 && threads < 192));
        CHECK(isobit_threads_are_uneven(&hybrid_laptop, threads) == (threads > 6));
        CHECK(!isobit_threads_are_uneven(&arm_server, threads));
    }
}

static void the_byte_dot_product_needs_its_vector_set(void) {
    isobit_machine_facts x86 = {ISOBIT_X86_64, "", ~0U, ~0U, 0xE7, .cpuid7_ecx = 1U << 11};
    CHECK(isobit_derive_profile(&x86).byte_dot == 1);
    x86.xcr0 = 0x07;
    CHECK(isobit_derive_profile(&x86).byte_dot == 0);
    x86.xcr0 = 0xE7, x86.cpuid7_ecx = ~x86.cpuid7_ecx;
    CHECK(isobit_derive_profile(&x86).byte_dot == 0);
    isobit_machine_facts arm = {.architecture = ISOBIT_AARCH64, .hwcap = 0x100003};
    CHECK(isobit_derive_profile(&arm).byte_dot == 1);
    arm.hwcap = 0xFFFFF;
    CHECK(isobit_derive_profile(&arm).byte_dot == 0);
}

static const char *const *sysctl_values; /* pairs of name and value, then NULL */

/* As macOS does, it gives sizes in 8 bytes and counts in 4. */
static bool replay_sysctl(const char *name, void *value, size_t capacity) {
    for (const char *const *pair = sysctl_values; *pair; pair += 2) {
        if (strcmp(pair[0], name) != 0) continue;
        char *end = NULL;
        int64_t number = strtoll(pair[1], &end, 10);
        size_t bytes = *end ? strlen(pair[1]) + 1 : strstr(name, "size") ? 8 : 4;
        return bytes <= capacity && memcpy(value, *end ? (const void *)pair[1] : &number, bytes);
    }
    return false;
}

/* Its CPU has every feature. */
static isobit_hardware replay_mac(isobit_architecture architecture, uint32_t xcr0,
                                  const char *const *values) {
    isobit_machine_facts facts = {architecture,      "", ~0U, ~0U, xcr0, .hwcap = ~0U,
                                  .online_cores = 18};
    sysctl_values = values;
    isobit_read_macos_facts(replay_sysctl, &facts);
    return isobit_derive_profile(&facts);
}

#define MAC(architecture, xcr0, ...)                                                               \
    replay_mac(ISOBIT_##architecture, xcr0, (const char *const[]){__VA_ARGS__, NULL})
#define LEVEL(index, name, cores)                                                                  \
    ("hw.perflevel" index ".name"), name, ("hw.perflevel" index ".logicalcpu"), cores

static void a_mac_uses_its_fast_cores_and_their_caches(void) {
    isobit_hardware it =
        MAC(AARCH64, 0, "machdep.cpu.brand_string", "Apple M1 Pro", "hw.memsize", "34359738368",
            "hw.nperflevels", "2", LEVEL("0", "Performance", "8"), LEVEL("1", "Efficiency", "2"),
            "hw.l1dcachesize", "65536", "hw.l2cachesize", "4194304", "hw.perflevel0.l1dcachesize",
            "131072", "hw.perflevel0.l2cachesize", "12582912", "hw.perflevel0.cpusperl2", "4");
    CHECK(it.cores == 8 && it.memory_bytes == INT64_C(32) << 30 && it.isas == WITH_NEON);
    CHECK(it.l1_bytes == 128 * ISOBIT_KIB && it.l2_bytes == 3 * ISOBIT_MIB && it.l3_bytes == 0);
    CHECK(strcmp(it.cpu, "Apple M1 Pro") == 0 && strcmp(it.system, "macos") == 0);
    it = MAC(AARCH64, 0, "hw.nperflevels", "2", LEVEL("0", "Super", "5"),
             LEVEL("1", "Performance", "10"));
    CHECK(it.cores == 15);
    it = MAC(AARCH64, 0, "hw.nperflevels", "2", "hw.perflevel0.logicalcpu", "4",
             "hw.perflevel1.logicalcpu", "4");
    CHECK(it.cores == 4);
    it = MAC(AARCH64, 0, "hw.l1dcachesize", "65536"); /* macOS 11 has no levels */
    CHECK(it.cores == 18 && it.l1_bytes == 64 * ISOBIT_KIB);
    it = MAC(X86_64, 7, "hw.perflevel0.cpusperl2", "2", "hw.l2cachesize", "262144",
             "hw.l3cachesize", "16777216");
    CHECK(it.l2_bytes == 256 * ISOBIT_KIB && it.l3_bytes == 16 * ISOBIT_MIB);
}

static void avx512_on_a_mac_depends_on_the_kernel_and_not_on_xcr0(void) {
    for (uint32_t xcr0 = 0x07; xcr0 <= 0xE7; xcr0 += 0xE0) {
#define ISAS(release, has)                                                                         \
    MAC(X86_64, xcr0, "kern.osrelease", release, "hw.optional.avx512f", has).isas
        CHECK(ISAS("21.3.0", "1") == UP_TO_AVX512 && ISAS("24.0.0", "1") == UP_TO_AVX512);
        CHECK(ISAS("21.2.0", "1") == UP_TO_AVX2 && ISAS("20.6.0", "1") == UP_TO_AVX2);
        CHECK(ISAS("24.0.0", "0") == UP_TO_AVX2);
    }
}

TEST_MAIN(TEST(a_mac_uses_its_fast_cores_and_their_caches),
          TEST(avx512_on_a_mac_depends_on_the_kernel_and_not_on_xcr0),
          TEST(the_byte_dot_product_needs_its_vector_set),
          TEST(instruction_sets_need_the_cpu_and_the_os), TEST(a_cap_only_lowers),
          TEST(a_quota_of_two_on_64_cores_gives_two_threads), TEST(the_tightest_limit_wins),
          TEST(version_one_cgroups_are_read_in_a_container),
          TEST(absent_or_odd_limits_are_no_limits), TEST(caches_are_the_data_caches),
          TEST(siblings_slices_and_slow_cores_are_counted),
          TEST(threads_share_caches_and_cores_once_they_must))
