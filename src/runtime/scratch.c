#include "runtime/scratch.h"

#include <pthread.h>
#include <stdlib.h>

#include "runtime/sizes.h"
#include "runtime/system.h"

/* A kept block is a key's value, and not a thread-local variable's: macOS frees those before it
 * runs the keys' destructors. */
static pthread_key_t blocks[ISOBIT_SCRATCH_DEPTH];
static int kept_depth;
static _Thread_local struct {
    int64_t bytes[ISOBIT_SCRATCH_DEPTH];
    int depth;
} own;

static void create_keys(void) {
    while (kept_depth < ISOBIT_SCRATCH_DEPTH && pthread_key_create(&blocks[kept_depth], free) == 0)
        kept_depth++;
}

static void *kept_block(int depth, int64_t bytes) {
    void *old = pthread_getspecific(blocks[depth]);
    if (old && own.bytes[depth] >= bytes) return old;
    /* A huge page is physically contiguous, so a packed block in one spreads evenly over L2. */
    if (bytes >= 128 * ISOBIT_KIB) bytes = isobit_round_up(bytes, ISOBIT_HUGE_PAGE);
    void *memory = isobit_allocate(bytes);
    if (!memory || pthread_setspecific(blocks[depth], memory) != 0) {
        free(memory);
        return NULL;
    }
    free(old);
    own.bytes[depth] = bytes;
    return memory;
}

void *isobit_scratch_take(int64_t bytes) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_keys);
    void *memory = own.depth < kept_depth ? kept_block(own.depth, bytes) : isobit_allocate(bytes);
    if (memory) own.depth++;
    return memory;
}

void isobit_scratch_give(void *memory) {
    if (--own.depth >= kept_depth) free(memory);
}
