/* A list that tasks add to in batches, in whatever order they come. */
#ifndef ISOBIT_SIMD_TOPOLOGY_PILE_H
#define ISOBIT_SIMD_TOPOLOGY_PILE_H

#include <pthread.h>

#include "backends/simd/topology/team.h"

/* The lock is held for one copy only. A cancelled call adds nothing: in a child that the progress
 * callback forked, the thread that holds the lock is gone. */
static inline void pile_up(const team *crew, pthread_mutex_t *lock, isobit_list *pile,
                           const void *items, int64_t count, int64_t size) {
    if (!count || team_status(crew)) return;
    pthread_mutex_lock(lock);
    void *place = isobit_extend(crew->budget, pile, count, size);
    if (place) memcpy(place, items, (size_t)(count * size));
    pthread_mutex_unlock(lock);
}

#endif
