/* How many threads a call may take. A program, or threadpoolctl for it, sets limits in the BLAS
 * that it believes it is calling, so that library is asked; and its OpenMP runtimes are asked
 * whether this thread is one of a team. Wheels carry private copies of both under altered names,
 * which a plain dlsym does not see, so this goes through the loaded libraries. */
#include <dlfcn.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>

#include "dropin/dropin.h"
#include "dropin/libraries.h"
#include "runtime/affinity.h"
#include "runtime/error.h"
#include "runtime/sizes.h"
#include "runtime/system.h"
#include "runtime/variables.h"

enum { MOST_LIBRARIES = 32 };

typedef int (*question_fn)(void);

/* The runtime that the program itself links, if any. */
extern int omp_in_parallel(void) __attribute__((weak, visibility("default")));

/* The wheels' symbols have this prefix, and only they call the libraries that do. */
#define WHEELS "scipy_"

static const struct known_blas {
    char file[20], thread_count[40]; /* the start of its name, and its function */
} known[] = {
    {"libscipy_openblas", WHEELS "openblas_get_num_threads"},
    {"libopenblas", "openblas_get_num_threads"},
    {"libmkl_rt", "MKL_Get_Max_Threads"},
    {"libtorch_cpu", "MKL_Get_Max_Threads"},
    {"libflexiblas", "flexiblas_get_num_threads"},
};

static struct library {
    atomic_uintptr_t address; /* where it was loaded */
    _Atomic(question_fn) in_parallel, thread_count;
    atomic_bool is_wheels;
} libraries[MOST_LIBRARIES];

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static const struct known_blas *identify_blas(const char *path) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    for (int i = 0; i < ISOBIT_COUNT(known); i++)
        if (starts_with(name, known[i].file)) return &known[i];
    return NULL;
}

typedef struct discovery {
    struct library *slot;
    char path[PATH_MAX];
} discovery;

/* Stops at a library that no thread has found yet, and claims a slot for it. */
static int find_new_library(struct dl_phdr_info *library, size_t size, void *result) {
    (void)size;
    if (isobit_is_openmp_runtime(library->dlpi_name)
            ? segment_of(library, (uintptr_t)omp_in_parallel) != NULL
            : !identify_blas(library->dlpi_name))
        return 0;
    discovery *found = result;
    for (found->slot = libraries; found->slot < libraries + MOST_LIBRARIES; found->slot++) {
        uintptr_t held = 0;
        if (atomic_compare_exchange_strong(&found->slot->address, &held, library->dlpi_addr)) {
            snprintf(found->path, sizeof found->path, "%s", library->dlpi_name);
            return 1;
        }
        if (held == library->dlpi_addr) break;
    }
    return 0;
}

/* Builds with 64-bit integers add a suffix. */
static question_fn find_question(void *handle, const char *prefix, const char *name) {
    static const char suffixes[][4] = {"", "64_", "_64"};
    void *function = NULL;
    for (int i = 0; i < ISOBIT_COUNT(suffixes) && !function; i++) {
        char symbol[64];
        snprintf(symbol, sizeof symbol, "%s%s%s", prefix, name, suffixes[i]);
        function = dlsym(handle, symbol);
    }
    dlerror();
    return (question_fn)function;
}

/* An OpenBLAS without threads has no limit to give. With OpenMP's, the limit is set there. */
static void bind_blas(struct library *slot, void *handle, const struct known_blas *blas) {
    enum { SERIAL, PTHREADS, OPENMP };
    slot->is_wheels = starts_with(blas->thread_count, WHEELS);
    question_fn layer =
        find_question(handle, slot->is_wheels ? WHEELS : "", "openblas_get_parallel");
    int threading = layer ? layer() : PTHREADS;
    if (threading != SERIAL)
        slot->thread_count = find_question(
            handle, "", threading == OPENMP ? "omp_get_max_threads" : blas->thread_count);
}

/* dlopen and dlsym wait while any library's constructor runs, so they are called once for each
 * library, and never during the walk. The handles stay open, so that the functions stay valid. */
static void find_libraries(void) {
    discovery found;
    while (dl_iterate_phdr(find_new_library, &found)) {
        void *handle = dlopen(found.path, RTLD_LAZY | RTLD_NOLOAD);
        const struct known_blas *blas = identify_blas(found.path);
        if (handle && blas) bind_blas(found.slot, handle, blas);
        if (handle && !blas) found.slot->in_parallel = find_question(handle, "", "omp_in_parallel");
    }
}

/* Each thread looks once for each naming scheme. That finds what is loaded late, too: a runtime's
 * threads are new, and a BLAS is loaded before its names are called. */
static void look_once(const blas_caller *caller, bool from_wheels) {
    static BLAS_THREAD_LOCAL unsigned char schemes_seen;
    unsigned scheme = 1U << (2 * from_wheels + (caller->integer_bytes == sizeof(int64_t)));
    if (!(schemes_seen & scheme)) find_libraries();
    schemes_seen |= (unsigned char)scheme;
}

static struct {
    int64_t cores, own, openblas;
    int64_t unlimited; /* what a BLAS gives as its count, until a limit is set in it */
} counts;

/* Like OpenBLAS, it takes no more threads from that library's variable than there are cores. */
static void read_variables(void) {
    isobit_hardware hardware = {.struct_size = sizeof hardware};
    isobit_get_hardware(&hardware);
    counts.cores = hardware.cores;
    counts.own = isobit_parse_threads(isobit_variable("ISOBIT_THREADS"));
    counts.openblas =
        isobit_min(counts.own ? isobit_parse_threads(isobit_variable("OPENBLAS_NUM_THREADS"))
                              : isobit_threads_variable("OPENBLAS_NUM_THREADS"),
                   counts.cores);
    int64_t openmp = isobit_parse_threads(isobit_variable("OMP_NUM_THREADS"));
    counts.unlimited = counts.openblas ? counts.openblas
                       : openmp        ? isobit_min(openmp, counts.cores)
                                       : counts.cores;
}

int64_t blas_thread_limit(const blas_caller *caller, int64_t overridden) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_variables);
    const bool from_wheels = starts_with(caller->symbol, WHEELS);
    look_once(caller, from_wheels);
    if (omp_in_parallel && omp_in_parallel()) return 1;
    int64_t least = INT64_MAX;
    for (struct library *it = libraries; it < libraries + MOST_LIBRARIES && it->address; it++) {
        question_fn in_parallel = it->in_parallel, thread_count = it->thread_count;
        if (in_parallel && in_parallel()) return 1;
        if (thread_count && (it->is_wheels || !from_wheels))
            least = isobit_min(least, isobit_max(1, thread_count()));
    }
    if (overridden) return overridden;
    if (counts.own) return least < counts.unlimited ? isobit_min(least, counts.own) : 0;
    return least == INT64_MAX ? counts.openblas : isobit_min(least, counts.cores);
}
