/* A graph's nodes. Once recorded, a node never changes or moves. */
#ifndef ISOBIT_GRAPH_NODE_H
#define ISOBIT_GRAPH_NODE_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

#include "graph/ops.h"
#include "numerics/types.h"
#include "runtime/sizes.h"

#define MAX_RANK ISOBIT_GRAPH_MAX_RANK
#define MAX_ARGUMENTS ISOBIT_GRAPH_MAX_OPERANDS

typedef struct shape {
    int64_t rank, sizes[MAX_RANK];
} shape;

#define SHAPE(...) ((shape){sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), {__VA_ARGS__}})

typedef struct node {
    isobit_op op;
    int64_t operands[2]; /* 0 for none */
    shape shape;
    int64_t count; /* of elements */
    union {
        struct { /* reductions, which keep these axes; gather and scatter use `first` */
            int64_t first, end;
        } axes;
        int64_t order[MAX_RANK]; /* permute */
        struct {
            int64_t begin[MAX_RANK], step[MAX_RANK];
        } range;                /* slice and pad */
        isobit_window window;   /* unfold and fold */
        struct {                /* matmul */
            bool transposed[2]; /* whether each operand's last two axes are swapped */
            int64_t given[2];   /* the operands as recorded, which may be such swaps of them */
        };
    };
    /* In a gradient's multiply, divide or matmul: zero times anything is zero, and never NaN. */
    bool strong_zeros;
    double number;    /* what fills a pad or an unfold; a scalar constant */
    const void *data; /* a constant owns it */
    char *name;
    /* The last node of an operation that was recorded as the nodes from `first` on. */
    struct {
        isobit_op op;
        int64_t first, arguments[MAX_ARGUMENTS];
        double number;
    } whole;
} node;

struct isobit_graph {
    isobit_precision precision;
    atomic_int owners;       /* the caller, and each plan or running interpreter */
    pthread_mutex_t *lock;   /* of the three fields below; other graphs may share it */
    node **nodes;            /* element 0 is unused */
    int64_t count, capacity; /* with that element */
};

static inline int64_t product_of(const shape *it, int64_t first, int64_t end) {
    int64_t count = 1;
    for (int64_t axis = first; axis < end; axis++) count *= it->sizes[axis];
    return count;
}

static inline bool same_shape(const shape *a, const shape *b) {
    return a->rank == b->rank &&
           memcmp(a->sizes, b->sizes, (size_t)a->rank * sizeof *a->sizes) == 0;
}

/* The size of the axis that broadcasting lines up with `axis` of a shape of that rank. */
static inline int64_t aligned_size(const shape *it, int64_t rank, int64_t axis) {
    return axis < rank - it->rank ? 1 : it->sizes[axis - (rank - it->rank)];
}

static inline int64_t node_bytes(const node *it, isobit_precision precision) {
    return it->count * (is_index(it->op) ? 8 : isobit_element_size(precision));
}

#endif
