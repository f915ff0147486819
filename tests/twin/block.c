#include "block.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fiber.h"

enum { MAX_VARIABLES = 16, MAX_COPIES = 256, COPY_BYTES = 16 };

typedef enum state { READY, AT_EXCHANGE, AT_BARRIER, DONE } state;

typedef struct thread {
    twin_fiber fiber;
    state state;
    int site;
    unsigned exchanges, batches, first_copy, end_copy;
    struct {
        void *to;
        const void *from;
        unsigned batch;
    } copies[MAX_COPIES];
} thread;

unsigned twin_thread;
static const twin_block *running;
static thread threads[TWIN_MAX_THREADS];
static twin_offer offers[2][TWIN_MAX_THREADS]; /* a lane may be one exchange ahead of another */

static struct {
    const void *key;
    char *data;
    size_t bytes;
} variables[MAX_VARIABLES];
static size_t variable_count, shared_bytes;

void twin_fault(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "twin: thread %u: ", twin_thread);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    abort();
}

static void wait_at(state where, int site) {
    thread *self = &threads[twin_thread];
    self->state = where, self->site = site;
    twin_yield(&self->fiber);
}

void twin_barrier(int site) { wait_at(AT_BARRIER, site); }

const twin_offer *twin_exchange(int site, const void *offer, size_t bytes) {
    twin_offer *round = offers[threads[twin_thread].exchanges++ % 2];
    if (bytes > TWIN_OFFER_BYTES) twin_fault("an offer of %zu bytes", bytes);
    if (bytes) memcpy(round[twin_thread].bytes, offer, bytes);
    wait_at(AT_EXCHANGE, site);
    return round + twin_thread / TWIN_WARP * TWIN_WARP;
}

void *twin_shared(const void *key, size_t bytes) {
    for (size_t i = 0; i < variable_count; i++)
        if (variables[i].key == key) return variables[i].data;
    shared_bytes += bytes;
    void *data = NULL;
    if (variable_count == MAX_VARIABLES || shared_bytes > running->shared_limit ||
        posix_memalign(&data, 16, bytes))
        twin_fault("too much shared memory: %zu bytes", shared_bytes);
    variables[variable_count].key = key, variables[variable_count].bytes = bytes;
    return variables[variable_count++].data = memset(data, 0xFF, bytes);
}

bool twin_is_shared(const void *address, size_t bytes) {
    for (size_t i = 0; i < variable_count; i++) {
        uintptr_t offset = (uintptr_t)address - (uintptr_t)variables[i].data;
        if (offset < variables[i].bytes && bytes <= variables[i].bytes - offset) return true;
    }
    return false;
}

void twin_start_copy(void *to, const void *from) {
    thread *self = &threads[twin_thread];
    if (((uintptr_t)to | (uintptr_t)from) % COPY_BYTES || !twin_is_shared(to, COPY_BYTES) ||
        twin_is_shared(from, 1))
        twin_fault("a copy that is misaligned, or not from global to shared memory");
    if (self->end_copy - self->first_copy == MAX_COPIES) twin_fault("too many copies in flight");
    unsigned slot = self->end_copy++ % MAX_COPIES;
    self->copies[slot].to = memset(to, 0xFF, COPY_BYTES);
    self->copies[slot].from = from, self->copies[slot].batch = self->batches;
}

void twin_commit_copies(void) { threads[twin_thread].batches++; }

void twin_await_copies(int pending) {
    thread *self = &threads[twin_thread];
    for (; self->first_copy != self->end_copy; self->first_copy++) {
        unsigned slot = self->first_copy % MAX_COPIES;
        if (self->copies[slot].batch + (unsigned)pending >= self->batches) return;
        memcpy(self->copies[slot].to, self->copies[slot].from, COPY_BYTES);
    }
}

static void serve_blocks(void) {
    for (;;) {
        running->body(running->args);
        if (threads[twin_thread].first_copy != threads[twin_thread].end_copy)
            twin_fault("it ended with copies in flight");
        wait_at(DONE, 0);
    }
}

static unsigned in_order(unsigned index, unsigned count) {
    return running->descending ? count - 1 - index : index;
}

/* If any of the threads waits at `where`, all must, and they go on. */
static bool release(thread *first, unsigned count, state where) {
    const thread *waiting = NULL;
    for (unsigned i = 0; i < count && !waiting; i++)
        if (first[i].state == where) waiting = &first[i];
    if (!waiting) return false;
    int site = waiting->site;
    for (unsigned i = 0; i < count; i++) {
        twin_thread = (unsigned)(first + i - threads);
        if (first[i].state != where || first[i].site != site)
            twin_fault("it never reaches the %s of line %d",
                       where == AT_BARRIER ? "barrier" : "warp's exchange", site);
        first[i].state = READY;
    }
    return true;
}

static void run_warp(unsigned first) {
    do {
        for (unsigned lane = 0; lane < TWIN_WARP; lane++) {
            twin_thread = first + in_order(lane, TWIN_WARP);
            twin_resume(&threads[twin_thread].fiber, serve_blocks);
        }
    } while (release(threads + first, TWIN_WARP, AT_EXCHANGE));
}

void twin_run_block(const twin_block *block) {
    unsigned warps = block->threads / TWIN_WARP;
    if (!warps || block->threads % TWIN_WARP || block->threads > TWIN_MAX_THREADS)
        twin_fault("a block of %u threads", block->threads);
    running = block;
    for (unsigned i = 0; i < block->threads; i++) threads[i].exchanges = 0;
    do {
        for (unsigned warp = 0; warp < warps; warp++) run_warp(in_order(warp, warps) * TWIN_WARP);
    } while (release(threads, block->threads, AT_BARRIER));
    while (variable_count) free(variables[--variable_count].data);
    shared_bytes = 0;
}
