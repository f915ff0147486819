/* Runs one block of a GPU kernel's threads on the calling thread, as fibers.
 *
 * A warp runs as far as it can before the next one starts, and so does each thread within it. So a
 * missing barrier gives a wrong answer in one of the two orders. Whatever a GPU would hang on, or
 * leave undefined, ends the program with a message. One block runs at a time in a process. */
#ifndef ISOBIT_TESTS_TWIN_BLOCK_H
#define ISOBIT_TESTS_TWIN_BLOCK_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { TWIN_WARP = 32, TWIN_MAX_THREADS = 1024, TWIN_OFFER_BYTES = 64 };

typedef struct twin_block {
    void (*body)(const void *args);
    const void *args;
    unsigned threads; /* whole warps */
    bool descending;
    size_t shared_limit;
} twin_block;

void twin_run_block(const twin_block *block);

/* The rest is for the kernel's threads. */
extern unsigned twin_thread;

/* Every thread of the block must reach the same `site`. */
void twin_barrier(int site);

typedef struct twin_offer {
    unsigned char bytes[TWIN_OFFER_BYTES] __attribute__((aligned(16)));
} twin_offer;

/* Every lane of the warp must reach the same `site`. Each gets all 32 offers, which last until its
 * next exchange. */
const twin_offer *twin_exchange(int site, const void *offer, size_t bytes);

/* The block's variable that `key` names: an allocation of its own, filled with NaNs at first. */
void *twin_shared(const void *key, size_t bytes);
bool twin_is_shared(const void *address, size_t bytes);

/* Copies of 16 bytes that arrive as late as they may, and spoil their target at once. */
void twin_start_copy(void *to, const void *from);
void twin_commit_copies(void);
void twin_await_copies(int pending);

__attribute__((noreturn, format(printf, 1, 2))) void twin_fault(const char *format, ...);

#ifdef __cplusplus
}
#endif

#endif
