/* A caller has the convention of the BLAS that it was linked with, so that one is tried. */
#include <dlfcn.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>

#include "dropin/libraries.h"
#include "exec/tally.h"

enum { MOST_CALLERS = 64, PAGE_BYTES = 4096 };

/* A stretch of code. Its size is set last. */
static struct {
    uintptr_t start;
    atomic_uintptr_t size;
    bool result_first;
} callers[MOST_CALLERS];
static atomic_int caller_count;

typedef struct place {
    uintptr_t address, start, size;
    char path[PATH_MAX]; /* empty for the program, and for code that it has generated */
} place;

static int find_place(struct dl_phdr_info *library, size_t size, void *result) {
    place *it = result;
    const ElfW(Phdr) *segment = segment_of(library, it->address);
    (void)size;
    if (!segment) return 0;
    it->start = library->dlpi_addr + segment->p_vaddr, it->size = segment->p_memsz;
    snprintf(it->path, sizeof it->path, "%s", library->dlpi_name);
    return 1;
}

static void locate(uintptr_t address, place *it) {
    it->address = address, it->start = address / PAGE_BYTES * PAGE_BYTES, it->size = PAGE_BYTES;
    it->path[0] = '\0';
    dl_iterate_phdr(find_place, it);
}

static bool is_own_code(const void *address) {
    place own;
    locate((uintptr_t)is_own_code, &own);
    return (uintptr_t)address - own.start < own.size;
}

/* Either way the length is not positive. The first argument is that, or else it gets a zero. */
static bool stores_result(void *dot) {
    int64_t first[2] = {-1, -1}, zero[2] = {0};
    ((void (*)(void *, void *, void *, void *, void *, void *))dot)(first, zero, zero, zero, zero,
                                                                    zero);
    return first[0] == 0;
}

/* The trial rounds nothing, so `exec --report` must not count it as a call that escaped. */
static bool try_uncounted(void *dot, const char *symbol) {
    char routine[sizeof "cdotc"];
    snprintf(routine, sizeof routine, "%s", symbol);
    tally *counts = tally_open();
    tally_counter *calls =
        counts ? tally_find(counts, (tally_group){false, "blas"}, routine) : NULL;
    const int64_t before = calls ? *calls : 0;
    const bool result_first = stores_result(dot);
    if (calls && *calls > before) --*calls;
    return result_first;
}

/* The caller's library stays open, so that no other code takes its place. */
__attribute__((cold, noinline)) static bool look_up(uintptr_t address, const char *symbol) {
    place caller;
    locate(address, &caller);
    void *handle = caller.path[0] ? dlopen(caller.path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *dot = handle ? dlsym(handle, symbol) : NULL;
    if (!dot || is_own_code(dot)) dot = dlsym(RTLD_NEXT, symbol);
    dlerror();
    const bool result_first = dot && try_uncounted(dot, symbol);
    const int slot = caller_count < MOST_CALLERS ? atomic_fetch_add(&caller_count, 1) : INT_MAX;
    if (slot < MOST_CALLERS) {
        callers[slot].start = caller.start, callers[slot].result_first = result_first;
        callers[slot].size = caller.size;
    }
    return result_first;
}

bool blas_passes_result_first(const void *address, const char *symbol) {
    uintptr_t size = 0;
    for (int i = 0; i < MOST_CALLERS && (size = callers[i].size); i++)
        if ((uintptr_t)address - callers[i].start < size) return callers[i].result_first;
    return look_up((uintptr_t)address, symbol);
}
