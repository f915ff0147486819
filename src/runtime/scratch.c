#include "runtime/scratch.h"

#include <stdlib.h>

#include "runtime/sizes.h"
#include "runtime/system.h"
#include "runtime/thread_locals.h"

static void *kept_block(void **block, int64_t *kept_bytes, int64_t bytes) {
    if (*block && *kept_bytes >= bytes) return *block;
    /* A huge page is physically contiguous, so a packed block in one spreads evenly over L2. */
    if (bytes >= 128 * ISOBIT_KIB) bytes = isobit_round_up(bytes, ISOBIT_HUGE_PAGE);
    void *memory = isobit_allocate(bytes);
    if (!memory) return NULL;
    free(*block);
    *kept_bytes = bytes;
    return *block = memory;
}

void *isobit_scratch_take(int64_t bytes) {
    isobit_thread_locals *own = isobit_locals();
    if (!own) return NULL;
    int depth = own->scratch.depth;
    void *memory = depth < ISOBIT_SCRATCH_DEPTH
                       ? kept_block(&own->scratch.blocks[depth], &own->scratch.bytes[depth], bytes)
                       : isobit_allocate(bytes);
    if (memory) own->scratch.depth++;
    return memory;
}

void isobit_scratch_give(void *memory) {
    if (--isobit_locals()->scratch.depth >= ISOBIT_SCRATCH_DEPTH) free(memory);
}
