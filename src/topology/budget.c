#include "topology/budget.h"

#include <stdlib.h>

#include "runtime/check.h"
#include "runtime/profile.h"
#include "runtime/sizes.h"
#include "runtime/system.h"

/* Precedes each block. */
typedef struct header {
    _Alignas(16) int64_t bytes;
} header;

isobit_status isobit_open_budget(isobit_budget *budget, int64_t limit) {
    if (limit < 0) return isobit_check_size("memory_limit", limit);
    int64_t machine = isobit_profile()->memory_bytes;
    budget->limit = limit ? limit : machine ? machine / 2 : 4096 * ISOBIT_MIB;
    atomic_init(&budget->used, 0);
    atomic_init(&budget->exhausted, false);
    budget->context = NULL;
    return ISOBIT_OK;
}

isobit_status isobit_close_budget(isobit_budget *budget, isobit_status status, const char *advice) {
    if (status == ISOBIT_CANCELLED || !atomic_load(&budget->exhausted)) return status;
    return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY,
                       "the call needs more memory than its limit of %.6g MiB, or than the system "
                       "gives: %s, or raise the memory limit",
                       (double)budget->limit / ISOBIT_MIB, advice);
}

void isobit_exhaust_budget(isobit_budget *budget) {
    atomic_store(&budget->exhausted, true);
    if (budget->context) isobit_stop(budget->context, ISOBIT_ERROR_LIMIT);
}

typedef enum allocation { ZEROED, UNSET, RESIZED } allocation;

static void *reallocate(isobit_budget *budget, void *block, int64_t count, int64_t size,
                        allocation how) {
    header *old = block ? (header *)block - 1 : NULL, *fresh = NULL;
    int64_t bytes = 0;
    if (!__builtin_mul_overflow(count, size, &bytes) && bytes <= ISOBIT_MAX_SIZE) {
        bytes += (int64_t)sizeof(header);
        int64_t more = bytes - (old ? old->bytes : 0);
        if (atomic_fetch_add(&budget->used, more) + more <= budget->limit)
            fresh = how == ZEROED  ? calloc(1, (size_t)bytes)
                    : how == UNSET ? isobit_allocate(bytes)
                                   : realloc(old, (size_t)bytes);
    }
    if (!fresh) {
        isobit_exhaust_budget(budget);
        return NULL;
    }
    fresh->bytes = bytes;
    return fresh + 1;
}

void *isobit_take(isobit_budget *budget, int64_t count, int64_t size) {
    return reallocate(budget, NULL, count, size, ZEROED);
}

void *isobit_take_unset(isobit_budget *budget, int64_t count, int64_t size) {
    return reallocate(budget, NULL, count, size, count < ISOBIT_HUGE_PAGE / size ? RESIZED : UNSET);
}

void isobit_give(isobit_budget *budget, void *block) {
    if (!block) return;
    header *start = (header *)block - 1;
    if (budget) atomic_fetch_sub(&budget->used, start->bytes);
    free(start);
}

bool isobit_resize(isobit_budget *budget, isobit_list *list, int64_t capacity, int64_t size) {
    void *items = reallocate(budget, list->items, capacity, size, RESIZED);
    if (!items) return false;
    list->items = items;
    list->capacity = capacity;
    return true;
}
