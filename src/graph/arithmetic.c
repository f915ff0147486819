/* An arithmetic node or a binary map on its own, one element at a time. */
#include "graph/arithmetic.h"

#include "graph/node_kernels.h"
#include "graph/strided.h"

INLINE real element(isobit_op op, bool strong_zeros, real a, real b) {
    switch (op) {
        BINARY_MAP_OPS(VALUE_CASE)
    default: return arithmetic(op, strong_zeros, a, b);
    }
}

static void compute_piece(const void *job, int64_t begin, int64_t end) {
    const node_call *call = job;
    const isobit_op op = call->own->op;
    const bool strong_zeros = call->own->strong_zeros;
    const real *a = call->a, *b = call->b;
    real *y = call->y;
    strided layouts[] = {broadcast_layout(&call->first->shape, &call->own->shape),
                         broadcast_layout(&call->second->shape, &call->own->shape)};
    cursor at[] = {cursor_at(&layouts[0], begin), cursor_at(&layouts[1], begin)};
    for (int64_t i = begin; i < end; i++) {
        y[i] = real_canonical(element(op, strong_zeros, a[at[0].offset], b[at[1].offset]));
        for (int k = 0; k < 2; k++) {
            at[k].offset += layouts[k].steps[0];
            if (++at[k].index[0] == layouts[k].sizes[0]) next_row(&layouts[k], &at[k]);
        }
    }
}

isobit_status VARIANT(isobit_compute_arithmetic)(const void *given, isobit_context *context) {
    const node_call *call = given;
    context->total_work = (double)call->own->count;
    return in_pieces(context, compute_piece, call, call->own->count) ? ISOBIT_OK : ISOBIT_CANCELLED;
}
