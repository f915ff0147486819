/* Tells addresses on a GPU from the host's. They share one address space, so the list of live
 * buffers is enough, and no driver is asked. */
#ifndef ISOBIT_RUNTIME_RESIDENT_H
#define ISOBIT_RUNTIME_RESIDENT_H

#include <isobit/cuda.h>
#include <stdatomic.h>
#include <stdbool.h>

typedef struct isobit_extent {
    const char *name;
    const void *first;
    int64_t bytes;
} isobit_extent;

/* Where a call's arrays are: all on the host, or some or all on one GPU. */
typedef struct isobit_place {
    bool resident;
    int32_t device;
    bool strided; /* a map's or reduction's are not all contiguous and of the call's precision */
} isobit_place;

#define ISOBIT_ON_HOST ((isobit_place){false, 0, false})

struct isobit_buffer {
    char *address;
    int64_t bytes;
    int32_t device;
    bool owned;
};

/* What runtime/buffer.c asks of a device. */
typedef struct isobit_buffer_operation {
    enum {
        ISOBIT_BUFFER_ALLOCATE, /* sets the address of `buffer`, to `bytes` */
        ISOBIT_BUFFER_IDENTIFY, /* fails unless `buffer` lies on its device */
        ISOBIT_BUFFER_COPY,
        ISOBIT_BUFFER_WAIT
    } action;
    isobit_buffer *buffer;
    void *to;
    const void *from;
    int64_t bytes;
} isobit_buffer_operation;

/* False if there is no memory. */
bool isobit_enlist_buffer(const isobit_buffer *buffer);
void isobit_delist_buffer(const isobit_buffer *buffer);

extern _Atomic int64_t isobit_buffer_count;

/* While this is false, every address is the host's. */
static inline bool isobit_any_buffers(void) {
    return atomic_load_explicit(&isobit_buffer_count, memory_order_relaxed) != 0;
}

bool isobit_is_resident(const void *address);

isobit_status isobit_locate_in_buffers(const isobit_extent *all, int count, isobit_place *place);

/* Adds the extents' place to `place`. Refuses one that runs past its buffer, arrays on two GPUs,
 * and, if `place` is NULL, any that is not on the host. Empty extents have no place. */
static inline isobit_status isobit_locate(const isobit_extent *all, int count,
                                          isobit_place *place) {
    return isobit_any_buffers() ? isobit_locate_in_buffers(all, count, place) : ISOBIT_OK;
}

/* For an argument that only the host can read, whatever its length. */
static inline isobit_status isobit_require_host(const char *name, const void *address) {
    return isobit_locate(&(isobit_extent){name, address, 1}, 1, NULL);
}

#endif
