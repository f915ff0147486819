/* Finds the process's OpenMP runtimes. Wheels carry private copies under altered names, which a
 * plain dlsym does not see, so this goes through the loaded libraries. */
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>

#include "dropin/dropin.h"
#include "runtime/affinity.h"

enum { MAX_RUNTIMES = 16 };

typedef int (*in_parallel_fn)(void);

/* The runtime that the program itself links, if any. */
extern int omp_in_parallel(void) __attribute__((weak, visibility("default")));

static _Atomic(in_parallel_fn) functions[MAX_RUNTIMES];
static atomic_uintptr_t addresses[MAX_RUNTIMES]; /* where each of those was loaded */

static bool holds(const struct dl_phdr_info *library, uintptr_t address) {
    for (int i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        if (address - library->dlpi_addr - segment->p_vaddr < segment->p_memsz) return true;
    }
    return false;
}

typedef struct discovery {
    int slot;
    char path[PATH_MAX];
} discovery;

/* Stops at a runtime that no thread has found yet, and claims a slot for it. */
static int find_new_runtime(struct dl_phdr_info *library, size_t size, void *result) {
    (void)size;
    if (!isobit_is_openmp_runtime(library->dlpi_name) || holds(library, (uintptr_t)omp_in_parallel))
        return 0;
    discovery *found = result;
    for (found->slot = 0; found->slot < MAX_RUNTIMES; found->slot++) {
        uintptr_t held = 0;
        if (atomic_compare_exchange_strong(&addresses[found->slot], &held, library->dlpi_addr)) {
            snprintf(found->path, sizeof found->path, "%s", library->dlpi_name);
            return 1;
        }
        if (held == library->dlpi_addr) break;
    }
    return 0;
}

/* dlopen and dlsym wait while any library's constructor runs, so they are called once for each
 * runtime, and never during the walk. The handles stay open, so that the functions stay valid. */
static void find_runtimes(void) {
    discovery found;
    while (dl_iterate_phdr(find_new_runtime, &found)) {
        void *library = dlopen(found.path, RTLD_LAZY | RTLD_NOLOAD);
        if (library) functions[found.slot] = (in_parallel_fn)dlsym(library, "omp_in_parallel");
    }
}

/* Each thread looks once. That finds a runtime that is loaded late, too: its threads are new. */
bool blas_in_openmp_region(void) {
    static BLAS_THREAD_LOCAL bool has_looked;
    if (!has_looked) find_runtimes();
    has_looked = true;
    for (int i = 0; i < MAX_RUNTIMES && addresses[i]; i++) {
        in_parallel_fn in_parallel = functions[i];
        if (in_parallel && in_parallel()) return true;
    }
    return omp_in_parallel && omp_in_parallel();
}
