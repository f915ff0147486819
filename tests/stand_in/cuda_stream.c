/* The stand-in driver: streams, and the copies in them. */
#include <stdlib.h>
#include <string.h>

#include "stand_in/cuda_parts.h"

enum { MAX_STREAMS = 64, LEGACY_STREAM = 1, PER_THREAD_STREAM = 2, LONGEST_QUEUE = 4096 };

typedef struct operation {
    struct operation *next;
    void (*work)(const void *data);
    _Alignas(16) char data[];
} operation;

typedef struct queue {
    operation *first, *last;
    int length;
} queue;

static queue queues[MAX_STREAMS];
static size_t stream_count = 1;

static queue *find_queue(void *stream) {
    if ((uintptr_t)stream <= PER_THREAD_STREAM) return &queues[0];
    return ((uintptr_t)stream - (uintptr_t)queues) / sizeof(queue) < stream_count ? stream : NULL;
}

static void drain(queue *it, bool run) {
    if (!it->first) return;
    open_memory(true);
    for (operation *next; (next = it->first); free(next)) {
        it->first = next->next;
        if (run) next->work(next->data);
        stand_in.queued--;
    }
    *it = (queue){0};
    open_memory(false);
}

void drain_all(void) {
    for (size_t i = 0; i < stream_count; i++) drain(&queues[i], true);
}

int enqueue(void *stream, void (*work)(const void *data), const void *data, size_t bytes) {
    queue *it = find_queue(stream);
    current_device();
    if (!it || !work) return it ? 0 : INVALID_HANDLE;
    if (it->length == LONGEST_QUEUE) drain(it, true);
    operation *added = malloc(sizeof *added + bytes);
    REQUIRE(added);
    added->next = NULL, added->work = work;
    memcpy(added->data, data, bytes);
    *(it->last ? &it->last->next : &it->first) = added;
    it->last = added, it->length++;
    stand_in.queued++, stand_in.last_stream = stream;
    return 0;
}

int stand_in_enqueue(void *stream, void (*work)(const void *data), const void *data, size_t bytes) {
    ENTER();
    return enqueue(stream, work, data, bytes);
}

int cuStreamCreate(void **stream, unsigned flags) {
    ENTER();
    REQUIRE(flags <= 1 && stream_count < MAX_STREAMS);
    *stream = &queues[stream_count++];
    return 0;
}

typedef struct transfer {
    void *to;
    const void *from; /* NULL to fill */
    size_t bytes;
    unsigned char value;
    bool to_host;
} transfer;

static void carry(const void *data) {
    const transfer *it = data;
    if (it->from)
        memcpy(it->to, it->from, it->bytes);
    else
        memset(it->to, it->value, it->bytes);
}

/* A fault spoils what was being copied to the host. A lesser planted error lets the work finish. */
int cuStreamSynchronize(void *stream) {
    __attribute__((cleanup(leave))) int entered = enter();
    queue *it = find_queue(stream);
    current_device();
    if (!it) return INVALID_HANDLE;
    bool faulted = entered >= ISOBIT_CUDA_ERROR_ILLEGAL_ADDRESS;
    for (const operation *next = it->first; faulted && next; next = next->next) {
        const transfer *copy = (const transfer *)next->data;
        if (next->work == carry && copy->to_host) memset(copy->to, 0x55, (copy->bytes + 1) / 2);
    }
    drain(it, !faulted);
    stand_in.pooled_bytes = 0;
    return entered;
}

int cuCtxSynchronize(void) {
    ENTER();
    current_device();
    drain_all();
    stand_in.pooled_bytes = 0;
    return 0;
}

int cuMemcpyAsync(void *to, const void *from, size_t bytes, void *stream) {
    ENTER();
    bool to_host = device_of_address(to, 1) < 0, from_host = device_of_address(from, 1) < 0;
    REQUIRE(to && from && !(to_host && from_host));
    REQUIRE(to_host || device_of_address(to, bytes) == current_device());
    REQUIRE(from_host || device_of_address(from, bytes) == current_device());
    stand_in.uploaded_bytes += from_host ? (int64_t)bytes : 0;
    stand_in.downloaded_bytes += to_host ? (int64_t)bytes : 0;
    return enqueue(stream, carry, &(transfer){to, from, bytes, 0, to_host}, sizeof(transfer));
}

int cuMemsetD8Async(void *to, unsigned char value, size_t bytes, void *stream) {
    ENTER();
    REQUIRE(device_of_address(to, bytes) == current_device());
    return enqueue(stream, carry, &(transfer){to, NULL, bytes, value, false}, sizeof(transfer));
}
