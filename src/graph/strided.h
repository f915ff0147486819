/* Where the elements of an array, taken in order, lie in another. */
#ifndef ISOBIT_GRAPH_STRIDED_H
#define ISOBIT_GRAPH_STRIDED_H

#include <isobit/gemm.h>

#include "graph/node.h"

/* The fastest axis comes first. There is at least one, and no two could be merged. */
typedef struct strided {
    int64_t rank, sizes[MAX_RANK], steps[MAX_RANK];
} strided;

/* `steps` has an element for each axis of `of`. */
static inline strided merged(const shape *of, const int64_t *steps) {
    strided it = {1, {1}, {1}};
    for (int64_t axis = of->rank - 1; axis >= 0; axis--) {
        int64_t last = it.rank - 1;
        if (of->sizes[axis] == 1) continue;
        if (it.sizes[last] > 1 && steps[axis] == it.steps[last] * it.sizes[last]) {
            it.sizes[last] *= of->sizes[axis];
            continue;
        }
        last += it.sizes[last] != 1;
        it.sizes[last] = of->sizes[axis], it.steps[last] = steps[axis], it.rank = last + 1;
    }
    return it;
}

/* The steps with which `from` is read as the shape `to`. */
static inline void broadcast_steps(const shape *from, const shape *to, int64_t *steps) {
    int64_t step = 1;
    for (int64_t axis = to->rank - 1; axis >= 0; axis--) {
        int64_t size = aligned_size(from, to->rank, axis);
        steps[axis] = size == 1 ? 0 : step;
        step *= size;
    }
}

static inline strided broadcast_layout(const shape *from, const shape *to) {
    int64_t steps[MAX_RANK];
    broadcast_steps(from, to, steps);
    return merged(to, steps);
}

/* Counts through the rows of a layout, a row being its fastest axis. */
typedef struct cursor {
    int64_t index[MAX_RANK], offset;
} cursor;

static inline cursor cursor_at(const strided *layout, int64_t element) {
    cursor it = {{0}, 0};
    for (int64_t axis = 0; element && axis < layout->rank; element /= layout->sizes[axis++]) {
        it.index[axis] = element % layout->sizes[axis];
        it.offset += it.index[axis] * layout->steps[axis];
    }
    return it;
}

static inline void next_row(const strided *layout, cursor *it) {
    for (int64_t axis = 0; axis + 1 < layout->rank; axis++) {
        it->offset += layout->steps[axis + 1] - it->index[axis] * layout->steps[axis];
        it->index[axis] = 0;
        if (++it->index[axis + 1] < layout->sizes[axis + 1]) return;
    }
}

/* A matmul node as `members` products of m x k by k x n. */
typedef struct product_layout {
    int64_t members, m, n, k;
    isobit_strides a, b; /* the batch stride is that of the fastest axis of `batches` */
    strided batches[2];  /* where each operand has each member */
} product_layout;

static inline product_layout product_layout_of(const node *own, const node *a, const node *b) {
    shape batch = own->shape;
    batch.rank -= 2;
    product_layout it = {product_of(&batch, 0, batch.rank), own->shape.sizes[batch.rank],
                         own->shape.sizes[batch.rank + 1],
                         .k = a->shape.sizes[a->shape.rank - 1 - own->transposed[0]]};
    for (int i = 0; i < 2; i++) {
        const shape *of = i ? &b->shape : &a->shape;
        int64_t steps[MAX_RANK], columns = of->sizes[of->rank - 1];
        broadcast_steps(of, &own->shape, steps);
        it.batches[i] = merged(&batch, steps);
        *(i ? &it.b : &it.a) =
            (isobit_strides){own->transposed[i] ? 1 : columns, own->transposed[i] ? columns : 1,
                             it.batches[i].steps[0]};
    }
    return it;
}

#endif
