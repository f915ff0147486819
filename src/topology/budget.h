/* Memory that counts against one call's limit. Threads may share a budget. */
#ifndef ISOBIT_TOPOLOGY_BUDGET_H
#define ISOBIT_TOPOLOGY_BUDGET_H

#include <isobit/core.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "runtime/context.h"

typedef struct isobit_budget {
    int64_t limit;
    _Atomic int64_t used;
    atomic_bool exhausted;   /* by the limit or the system, for good */
    isobit_context *context; /* if a kernel sets it, it is then stopped with ISOBIT_ERROR_LIMIT */
} isobit_budget;

/* A limit of 0 stands for the default. */
isobit_status isobit_open_budget(isobit_budget *budget, int64_t limit);

/* Kernels end a call with ISOBIT_ERROR_LIMIT when the budget runs out. This gives the caller's
 * status, and the message with its advice. */
isobit_status isobit_close_budget(isobit_budget *budget, isobit_status status, const char *advice);

/* As a failed allocation does. */
void isobit_exhaust_budget(isobit_budget *budget);

/* Zeroed room for `count` items, or NULL. */
void *isobit_take(isobit_budget *budget, int64_t count, int64_t size);

/* The same, but unset, for a block that is soon written all over. A large one is in huge pages. */
void *isobit_take_unset(isobit_budget *budget, int64_t count, int64_t size);

/* The budget may be NULL, for a block that has outlived it. */
void isobit_give(isobit_budget *budget, void *block);

/* A growing array, which starts zeroed. Its user knows the size of an item. */
typedef struct isobit_list {
    void *items;
    int64_t count, capacity;
} isobit_list;

/* Sets the capacity. On failure the list stays as it was. */
bool isobit_resize(isobit_budget *budget, isobit_list *list, int64_t capacity, int64_t size);

/* Adds `count` unset items, and returns the first or NULL. */
static inline void *isobit_extend(isobit_budget *budget, isobit_list *list, int64_t count,
                                  int64_t size) {
    int64_t total = list->count + count;
    if ((total > list->capacity || !list->items) &&
        !isobit_resize(budget, list, total + list->count / 2 + 16, size))
        return NULL;
    list->count = total;
    return (char *)list->items + (total - count) * size;
}

static inline void isobit_release(isobit_budget *budget, isobit_list *list) {
    isobit_give(budget, list->items);
    *list = (isobit_list){0};
}

#endif
