/* Finds the process's OpenMP runtimes. Wheels carry private copies under altered names, which a
 * plain dlsym does not see, so this goes through the loaded libraries. */
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "dropin/dropin.h"

enum { MAX_RUNTIMES = 16 };

typedef int (*in_parallel_fn)(void);

static _Atomic(in_parallel_fn) runtimes[MAX_RUNTIMES];

static void remember(void *library) {
    in_parallel_fn function = (in_parallel_fn)dlsym(library, "omp_in_parallel");
    for (int i = 0; function && i < MAX_RUNTIMES; i++) {
        in_parallel_fn held = NULL;
        if (atomic_compare_exchange_strong(&runtimes[i], &held, function) || held == function)
            return;
    }
}

typedef struct search {
    int skip;
    char path[PATH_MAX];
} search;

static int find_runtime(struct dl_phdr_info *library, size_t size, void *state) {
    (void)size;
    search *it = state;
    const char *slash = strrchr(library->dlpi_name, '/');
    const char *name = slash ? slash + 1 : library->dlpi_name;
    bool matches =
        !strncmp(name, "libgomp", 7) || !strncmp(name, "libomp", 6) || !strncmp(name, "libiomp", 7);
    if (!matches || it->skip-- > 0) return 0;
    snprintf(it->path, sizeof it->path, "%s", library->dlpi_name);
    return 1;
}

/* dlopen waits until the walk has let go of the loader's lock. The handles stay open, so that the
 * functions stay valid. */
static void find_runtimes(void) {
    remember(RTLD_DEFAULT);
    search it;
    for (int found = 0; (it.skip = found) < MAX_RUNTIMES && dl_iterate_phdr(find_runtime, &it);
         found++) {
        void *library = dlopen(it.path, RTLD_LAZY | RTLD_NOLOAD);
        if (library) remember(library);
    }
}

/* Each thread looks once. That finds a runtime that is loaded late, too: its threads are new. */
bool blas_in_openmp_region(void) {
    static _Thread_local bool has_looked;
    if (!has_looked) find_runtimes();
    has_looked = true;
    for (int i = 0; i < MAX_RUNTIMES; i++) {
        in_parallel_fn in_parallel = atomic_load(&runtimes[i]);
        if (!in_parallel) break;
        if (in_parallel()) return true;
    }
    return false;
}
