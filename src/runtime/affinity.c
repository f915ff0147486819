#include "runtime/affinity.h"

#ifdef __linux__
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_CPUS = 16 * CPU_SETSIZE }; /* the kernel refuses a mask smaller than its own */
typedef cpu_set_t cpu_mask[MAX_CPUS / CPU_SETSIZE];

static bool openmp_may_bind(void) {
    return getenv("OMP_PROC_BIND") || getenv("OMP_PLACES") || getenv("GOMP_CPU_AFFINITY") ||
           getenv("KMP_AFFINITY");
}

typedef struct runtime_search {
    int to_skip;
    char path[PATH_MAX];
} runtime_search;

static int find_runtime(struct dl_phdr_info *library, size_t size, void *given) {
    (void)size;
    runtime_search *search = given;
    if (!isobit_is_openmp_runtime(library->dlpi_name) || search->to_skip-- > 0) return 0;
    snprintf(search->path, sizeof search->path, "%s", library->dlpi_name);
    return 1;
}

static void add_places(void *runtime, cpu_mask mask) {
    int (*count_places)(void) = (int (*)(void))dlsym(runtime, "omp_get_num_places");
    int (*count_cpus)(int) = (int (*)(int))dlsym(runtime, "omp_get_place_num_procs");
    void (*list_cpus)(int, int *) = (void (*)(int, int *))dlsym(runtime, "omp_get_place_proc_ids");
    for (int place = count_places && count_cpus && list_cpus ? count_places() : 0; place-- > 0;) {
        int count = count_cpus(place), *cpus = count > 0 ? calloc(count, sizeof *cpus) : NULL;
        if (cpus) list_cpus(place, cpus);
        for (int i = 0; cpus && i < count; i++) CPU_SET_S((size_t)cpus[i], sizeof(cpu_mask), mask);
        free(cpus);
    }
}

/* The main thread's mask stands for the process's, since the calling thread may be pinned. An
 * OpenMP runtime that is told to bind pins the main thread too, to the first of its places. It made
 * those from the mask that it found, so together they give that back. */
static bool read_process_mask(cpu_mask mask) {
    if (sched_getaffinity(getpid(), sizeof(cpu_mask), mask) != 0) return false;
    for (int found = 0; openmp_may_bind(); found++) {
        runtime_search search = {.to_skip = found};
        if (!dl_iterate_phdr(find_runtime, &search)) break;
        void *runtime = dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD);
        if (runtime) add_places(runtime, mask), dlclose(runtime);
    }
    return true;
}

int64_t isobit_process_cores(void) {
    cpu_mask mask;
    return read_process_mask(mask) ? CPU_COUNT_S(sizeof mask, mask) : 0;
}

void isobit_give_process_affinity(pthread_t thread) {
    cpu_mask mask;
    if (read_process_mask(mask)) pthread_setaffinity_np(thread, sizeof mask, mask);
}

int isobit_current_cpu(void) { return sched_getcpu(); }

void isobit_leave_cpu(int cpu) {
    cpu_mask mask;
    if (cpu < 0 || sched_getcpu() != cpu || sched_getaffinity(0, sizeof mask, mask) != 0) return;
    CPU_CLR_S((size_t)cpu, sizeof mask, mask);
    if (sched_setaffinity(0, sizeof mask, mask) != 0) return;
    CPU_SET_S((size_t)cpu, sizeof mask, mask);
    sched_setaffinity(0, sizeof mask, mask);
}
#else
int64_t isobit_process_cores(void) { return 0; }
void isobit_give_process_affinity(pthread_t thread) { (void)thread; }
int isobit_current_cpu(void) { return -1; }
void isobit_leave_cpu(int cpu) { (void)cpu; }
#endif
