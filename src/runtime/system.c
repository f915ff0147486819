#include "runtime/system.h"

#include <dlfcn.h>
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

#include "runtime/sizes.h"

#ifdef __APPLE__
#include <crt_externs.h>
#include <sys/sysctl.h>

#define environ (*_NSGetEnviron()) /* only a program has the variable itself */

bool isobit_sysctl(const char *name, void *value, size_t capacity) {
    return sysctlbyname(name, value, &capacity, NULL, 0) == 0;
}
#elif !defined(__linux__)
extern char **environ;
#endif

isobit_version_pair isobit_kernel_release(void) {
    struct utsname system;
    isobit_version_pair release = {0, 0};
    if (uname(&system) < 0) return release;
    char *rest = NULL;
    release.major = (int)strtol(system.release, &rest, 10);
    if (*rest == '.') release.minor = (int)strtol(rest + 1, NULL, 10);
    return release;
}

double isobit_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void *isobit_allocate(int64_t bytes) {
    if (bytes < 0 || bytes > INT64_MAX / 2) return NULL;
    int64_t alignment = bytes >= ISOBIT_HUGE_PAGE ? ISOBIT_HUGE_PAGE : ISOBIT_CACHE_LINE;
    size_t size = (size_t)isobit_round_up(isobit_max(bytes, 1), ISOBIT_CACHE_LINE);
    void *memory = NULL;
    if (posix_memalign(&memory, (size_t)alignment, size)) return NULL;
#ifdef MADV_HUGEPAGE
    if (alignment == ISOBIT_HUGE_PAGE) madvise(memory, size, MADV_HUGEPAGE);
#endif
    return memory;
}

const char *isobit_variable(const char *name) {
    const char *value = getenv(name);
    size_t length = strlen(name);
    for (char **entry = environ; !value && entry && *entry; entry++)
        if (strncasecmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            value = *entry + length + 1;
    return value && *value ? value : NULL;
}

bool isobit_read_text(const char *path, char *text, size_t capacity) {
    FILE *file = fopen(path, "re");
    if (!file) return false;
    text[fread(text, 1, capacity - 1, file)] = '\0';
    fclose(file);
    return true;
}

void *isobit_open_library(const char *name, bool self_first, const char **problem) {
    int flags = RTLD_NOW | RTLD_LOCAL;
#ifdef RTLD_DEEPBIND
    if (self_first) flags |= RTLD_DEEPBIND;
#else
    (void)self_first;
#endif
    void *library = dlopen(name, flags);
    if (!library) *problem = dlerror();
    return library;
}

void *isobit_open_library_under(const char *folder, const char *pattern) {
    char escaped[3 * PATH_MAX];
    size_t length = 0;
    for (; *folder && length + 2 < 2 * PATH_MAX; escaped[length++] = *folder++)
        if (strchr("*?[\\", *folder)) escaped[length++] = '\\';
    snprintf(escaped + length, sizeof escaped - length, "/%s", pattern);
    glob_t found;
    if (glob(escaped, 0, NULL, &found) != 0) return NULL;
    void *library = NULL;
    for (size_t i = 0; i < found.gl_pathc && !library; i++)
        library = dlopen(found.gl_pathv[i], RTLD_NOW | RTLD_LOCAL);
    globfree(&found);
    return library;
}

bool isobit_folder_of(void *function, char *folder, size_t capacity) {
    Dl_info own;
    char path[PATH_MAX];
    if (!dladdr(function, &own)) return false;
#ifdef __linux__ /* dladdr names a program as it was typed */
    if (own.dli_fname == program_invocation_name) own.dli_fname = "/proc/self/exe";
#endif
    if (!realpath(own.dli_fname, path)) return false;
    *strrchr(path, '/') = '\0';
    return snprintf(folder, capacity, "%s", path) < (int)capacity;
}

bool isobit_own_folder(char *folder, size_t capacity) {
    return isobit_folder_of((void *)isobit_own_folder, folder, capacity);
}

void *isobit_find_symbol(void *library, const char *name) {
    return dlsym(library ? library : RTLD_DEFAULT, name);
}

#if defined(__x86_64__)
static void probe_cpu(isobit_machine_facts *facts) {
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    facts->architecture = ISOBIT_X86_64;
    if (__get_cpuid(1, &eax, &ebx, &ecx, &edx)) facts->cpuid1_ecx = ecx;
    if (__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx))
        facts->cpuid7_ebx = ebx, facts->cpuid7_ecx = ecx;
    if (facts->cpuid1_ecx & bit_OSXSAVE) {
        __asm__("xgetbv" : "=a"(eax), "=d"(edx) : "c"(0));
        facts->xcr0 = eax;
    }
    unsigned brand[3][4] = {{0}};
    for (unsigned i = 0; i < 3; i++)
        __get_cpuid(0x80000002 + i, &brand[i][0], &brand[i][1], &brand[i][2], &brand[i][3]);
    memcpy(facts->cpu, brand, sizeof brand);
}
#elif defined(__aarch64__)
static void probe_cpu(isobit_machine_facts *facts) {
    facts->architecture = ISOBIT_AARCH64;
#ifdef __linux__
    facts->hwcap = getauxval(AT_HWCAP);
#else
    facts->hwcap = ISOBIT_HWCAP_ASIMD | ISOBIT_HWCAP_ASIMDDP; /* every Mac from the M1 on */
#endif
}
#else
static void probe_cpu(isobit_machine_facts *facts) {
    facts->architecture = ISOBIT_OTHER_ARCHITECTURE;
}
#endif

void isobit_probe_machine(isobit_machine_facts *facts) {
    probe_cpu(facts);
#ifdef __linux__
    facts->system = "linux";
#endif
    facts->online_cores = sysconf(_SC_NPROCESSORS_ONLN);
    facts->physical_bytes = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
#ifdef _SC_LEVEL1_DCACHE_SIZE
    facts->cache_bytes[0] = sysconf(_SC_LEVEL1_DCACHE_SIZE);
    facts->cache_bytes[1] = sysconf(_SC_LEVEL2_CACHE_SIZE);
    facts->cache_bytes[2] = sysconf(_SC_LEVEL3_CACHE_SIZE);
#endif
}
