/* Finds the groups of nodes that amount to one formula. A group is only found if nothing outside it
 * observes or uses a value inside it. */
#ifndef ISOBIT_GRAPH_GROUPS_H
#define ISOBIT_GRAPH_GROUPS_H

#include "graph/program.h"
#include "window/window.h"

typedef struct group {
    isobit_formula formula;           /* 0 where there is none */
    int64_t first;                    /* its earliest node */
    int64_t x, weights, gradient;     /* those that it reads; the last is that of a result */
    int64_t product;                  /* the matmul node of a convolution or its gradient */
    int64_t arguments[MAX_ARGUMENTS]; /* of a batch norm: x, scale, bias, mean, variance */
    bool training;                    /* a batch norm that also gives its mean and variance */
    int64_t shared;            /* without a formula: the value that kept one from forming, or 0 */
    isobit_window_call window; /* but for its pointers */
} group;

/* The group that ends at `value`. */
group isobit_find_group(const program *it, int64_t value);

/* The convolution, or the gradient of one, that ends at `value`. It reads x, whether or not others
 * use the unfolded image. */
group isobit_find_convolution(const program *it, int64_t value);

/* Sets member_of[v] = value for the group's nodes. */
void isobit_mark_group(const program *it, int64_t value, const group *found, int64_t *member_of);

#endif
