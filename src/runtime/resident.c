#include "runtime/resident.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/error.h"

typedef struct entry {
    const isobit_buffer *buffer;
    uintptr_t begin, end;
    uintptr_t reach; /* the highest end up to this entry, which bounds a search among overlaps */
} entry;

_Atomic int64_t isobit_buffer_count;
static entry *entries; /* in the order of `begin` */
static int64_t capacity;
/* All buffers lie between these, so most host addresses are told apart without the lock. */
static _Atomic uintptr_t lowest, highest;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void lock(void) { pthread_mutex_lock(&mutex); }
static void unlock(void) { pthread_mutex_unlock(&mutex); }

/* At loading: a child that repeated an unfinished pthread_once would lock twice at its own fork. */
__attribute__((constructor(101))) static void guard_forks(void) {
    pthread_atfork(lock, unlock, unlock);
}

/* The number of entries that begin at or before an address. */
static int64_t rank_of(uintptr_t address) {
    int64_t low = 0, high = isobit_buffer_count;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (entries[middle].begin <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void update_reach(int64_t first) {
    uintptr_t reach = first ? entries[first - 1].reach : 0;
    for (int64_t i = first, count = isobit_buffer_count; i < count; i++)
        entries[i].reach = reach = entries[i].end > reach ? entries[i].end : reach;
    lowest = entries[0].begin;
    highest = reach;
}

static bool make_room(void) {
    if (isobit_buffer_count < capacity) return true;
    entry *grown = realloc(entries, (size_t)(2 * capacity + 16) * sizeof *entries);
    if (grown) entries = grown, capacity = 2 * capacity + 16;
    return grown != NULL;
}

bool isobit_enlist_buffer(const isobit_buffer *buffer) {
    lock();
    bool room = make_room();
    if (room) {
        uintptr_t begin = (uintptr_t)buffer->address;
        int64_t at = rank_of(begin);
        memmove(entries + at + 1, entries + at,
                (size_t)(isobit_buffer_count - at) * sizeof *entries);
        entries[at] = (entry){buffer, begin, begin + (uintptr_t)buffer->bytes, 0};
        isobit_buffer_count++;
        update_reach(at);
    }
    unlock();
    return room;
}

void isobit_delist_buffer(const isobit_buffer *buffer) {
    lock();
    int64_t at = rank_of((uintptr_t)buffer->address) - 1;
    while (entries[at].buffer != buffer) at--;
    isobit_buffer_count--;
    memmove(entries + at, entries + at + 1, (size_t)(isobit_buffer_count - at) * sizeof *entries);
    update_reach(at);
    unlock();
}

typedef enum finding { ON_HOST, WITHIN, ASTRIDE } finding;

static finding find(const void *first, int64_t bytes, int32_t *device) {
    uintptr_t begin = (uintptr_t)first, end = begin + (uintptr_t)bytes;
    if (end <= lowest || begin >= highest) return ON_HOST;
    finding found = ON_HOST;
    lock();
    for (int64_t i = rank_of(end - 1) - 1; i >= 0 && entries[i].reach > begin; i--) {
        if (entries[i].end <= begin || entries[i].end == entries[i].begin) continue;
        found = entries[i].begin <= begin && end <= entries[i].end ? WITHIN : ASTRIDE;
        *device = entries[i].buffer->device;
        if (found == WITHIN) break;
    }
    unlock();
    return found;
}

bool isobit_is_resident(const void *address) {
    int32_t device = 0;
    return isobit_any_buffers() && find(address, 1, &device) != ON_HOST;
}

isobit_status isobit_locate_in_buffers(const isobit_extent *all, int count, isobit_place *place) {
    for (int i = 0; i < count; i++) {
        int32_t device = 0;
        finding found = all[i].bytes ? find(all[i].first, all[i].bytes, &device) : ON_HOST;
        if (found == ON_HOST) continue;
        if (!place)
            return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                               "%s is on a GPU, but must be on the host here", all[i].name);
        if (found == ASTRIDE)
            return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "%s does not fit in its GPU buffer",
                               all[i].name);
        if (place->resident && place->device != device)
            return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                               "%s is on GPU %d, and another array on GPU %d", all[i].name, device,
                               place->device);
        *place = (isobit_place){.resident = true, .device = device};
    }
    return ISOBIT_OK;
}
