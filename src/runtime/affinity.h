/* Which CPUs threads run on. Only Linux says; elsewhere these know and do nothing. */
#ifndef ISOBIT_RUNTIME_AFFINITY_H
#define ISOBIT_RUNTIME_AFFINITY_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* How many CPUs the process may use, or 0 if that is unknown. */
int64_t isobit_process_cores(void);

/* Lets a new thread run on all of them, whoever created it. */
void isobit_give_process_affinity(pthread_t thread);

/* The CPU that this thread is on, or -1. */
int isobit_current_cpu(void);

/* If this thread is on `cpu` and may run elsewhere, moves it. Its affinity ends up as it was. */
void isobit_leave_cpu(int cpu);

/* By a loaded library's path. Wheels carry private copies, whose names have a suffix. */
static inline bool isobit_is_openmp_runtime(const char *path) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    return !strncmp(name, "libgomp", 7) || !strncmp(name, "libomp", 6) ||
           !strncmp(name, "libiomp", 7);
}

#endif
