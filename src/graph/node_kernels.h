/* The kernels of the nodes that no formula serves. */
#ifndef ISOBIT_GRAPH_NODE_KERNELS_H
#define ISOBIT_GRAPH_NODE_KERNELS_H

#include "graph/node.h"
#include "numerics/variant.h"
#include "runtime/registry.h"

/* The result has at least one element. A single operand is given as both. */
typedef struct node_call {
    const node *own, *first, *second;
    const void *a, *b;
    void *y;
} node_call;

ISOBIT_DECLARE_VARIANTS(isobit_kernel_fn, isobit_compute_arithmetic, scalar, ISOBIT_REAL_TYPES)
ISOBIT_DECLARE_VARIANTS(isobit_kernel_fn, isobit_move_elements, scalar, ISOBIT_REAL_TYPES)

/* Corrects the NaNs that GEMM left in a product with strong zeros. */
ISOBIT_DECLARE_VARIANTS(isobit_kernel_fn, isobit_restore_strong_zeros, scalar, ISOBIT_REAL_TYPES)

#define PIECE 65536 /* elements between two looks at a call's progress */

typedef void piece_fn(const void *job, int64_t begin, int64_t end);

/* Goes through elements 0 to `count` in order. False if the call was cancelled. */
static inline bool in_pieces(isobit_worker *worker, piece_fn *run, const void *job, int64_t count) {
    for (int64_t begin = 0; begin < count; begin += PIECE) {
        int64_t end = isobit_min(begin + PIECE, count);
        run(job, begin, end);
        if (!isobit_advance(worker, end - begin)) return false;
    }
    return true;
}

#endif
