/* Workspace that a thread keeps between calls, so that a repeated call allocates nothing. */
#ifndef ISOBIT_RUNTIME_SCRATCH_H
#define ISOBIT_RUNTIME_SCRATCH_H

#include <stdint.h>

/* At least `bytes`, aligned to a cache line, or NULL. Blocks are given back in reverse order. Once
 * a sequence of takes has succeeded, repeating it with sizes no larger cannot fail, up to a depth
 * of ISOBIT_SCRATCH_DEPTH; deeper blocks are allocated each time. */
void *isobit_scratch_take(int64_t bytes);
void isobit_scratch_give(void *memory);

#define ISOBIT_SCRATCH_DEPTH 5

#endif
