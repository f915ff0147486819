/* Lets tasks add to one list in batches, in whatever order they come. */
#ifndef ISOBIT_SIMD_TOPOLOGY_LOCKED_APPEND_H
#define ISOBIT_SIMD_TOPOLOGY_LOCKED_APPEND_H

#include <pthread.h>
#include <string.h>

#include "topology/budget.h"

/* The lock is held for one copy only. A stopped call adds nothing: in a child that the progress
 * callback forked, the thread that holds the lock is gone. */
static inline void append_locked(isobit_budget *budget, pthread_mutex_t *lock, isobit_list *list,
                                 const void *items, int64_t count, int64_t size) {
    if (!count || isobit_stopped(budget->context)) return;
    pthread_mutex_lock(lock);
    void *place = isobit_extend(budget, list, count, size);
    if (place) memcpy(place, items, (size_t)(count * size));
    pthread_mutex_unlock(lock);
}

#endif
