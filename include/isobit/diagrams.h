/* Distances between persistence diagrams. docs/topology-reference.md defines them, bit for bit.
 * Every array is on the host, and `memory_limit` is as in topology.h. */
#ifndef ISOBIT_DIAGRAMS_H
#define ISOBIT_DIAGRAMS_H

#include <isobit/topology.h>

/* Diagram d has the bars from starts[d] up to starts[d + 1]. A bar is a finite birth and, next to
 * it, a death that is no earlier and may be INFINITY. */
typedef struct isobit_diagrams {
    const void *bars;
    const int64_t *starts; /* count + 1, which do not descend */
    int64_t count;
} isobit_diagrams;

typedef struct isobit_matching_args {
    size_t struct_size;
    isobit_precision precision; /* of the bars */
    isobit_metric metric;       /* between two bars: CHEBYSHEV, EUCLIDEAN or MANHATTAN */
    isobit_diagrams x, y;
    isobit_pairs pairs;
    double order; /* from 1 to 100, for isobit_wasserstein */
    /* A distance for each pair of diagrams, in their order. It is INFINITY if they differ in their
     * number of bars that never end. */
    double *out;
    /* NULL, or with one diagram on each side: for each bar of x, the bar of y that a best matching
     * gives it, counting from the diagram's first; or -1 for the diagonal. */
    int64_t *partners;
    int64_t memory_limit;
} isobit_matching_args;

ISOBIT_API isobit_status isobit_bottleneck(const isobit_matching_args *args);
ISOBIT_API isobit_status isobit_wasserstein(const isobit_matching_args *args);

#endif
