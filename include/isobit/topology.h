/* Distances between points, the graphs that they define, and Vietoris-Rips persistent homology.
 * docs/topology-reference.md defines each result, bit for bit.
 *
 * A threshold is rounded to the call's precision, and joins the pairs whose length is finite and
 * no greater. Pass INFINITY for none. A `memory_limit` is in bytes, and 0 stands for half of the
 * machine's memory. A call that needs more fails with ISOBIT_ERROR_MEMORY.
 *
 * From points, every call but isobit_distances fails with ISOBIT_ERROR_ARGUMENT where the
 * lengths that it needs overflow or underflow.
 *
 * The points and output of isobit_distances, and the points of isobit_edges, may be on a GPU: see
 * cuda.h. Every other array must be on the host. */
#ifndef ISOBIT_TOPOLOGY_H
#define ISOBIT_TOPOLOGY_H

#include <isobit/core.h>

typedef enum isobit_metric {
    ISOBIT_METRIC_EUCLIDEAN = 1,
    ISOBIT_METRIC_SQEUCLIDEAN = 2,
    ISOBIT_METRIC_MANHATTAN = 3,
    ISOBIT_METRIC_COSINE = 4,
    ISOBIT_METRIC_CHEBYSHEV = 5, /* this and the next are not for the cuda backend */
    ISOBIT_METRIC_CORRELATION = 6
} isobit_metric;

/* Coordinate c of point i is data[i * row + c * column]. Strides count elements, and may be
 * negative or zero. Data may lie at any address. */
typedef struct isobit_points {
    const void *data;
    int64_t count, row, column;
} isobit_points;

typedef enum isobit_pairs {
    ISOBIT_PAIRS_ACROSS = 1, /* each point of x with each of y */
    ISOBIT_PAIRS_WITHIN = 2  /* each i < j of x, in the order (0, 1), (0, 2), ...; y is ignored */
} isobit_pairs;

typedef struct isobit_distances_args {
    size_t struct_size;
    isobit_precision precision;
    isobit_metric metric;
    int64_t coordinates;
    isobit_points x, y;
    isobit_pairs pairs;
    /* ACROSS: the distance of (i, j) goes to out[i * out_row + j]. WITHIN: the distances are
     * adjacent, which is the condensed form. The output must not overlap the points. */
    void *out;
    int64_t out_row;
} isobit_distances_args;

ISOBIT_API isobit_status isobit_distances(const isobit_distances_args *args);

/* Pairs of points with their lengths. It is immutable, so threads may share it. */
typedef struct isobit_edge_list isobit_edge_list;

typedef struct isobit_edges_args {
    size_t struct_size;
    isobit_precision precision;
    isobit_metric metric;
    int64_t coordinates;
    isobit_points x, y; /* finite */
    isobit_pairs pairs;
    double threshold;
    int64_t memory_limit;
} isobit_edges_args;

/* The pairs (i, j) that the threshold joins, ordered by i and then j. */
ISOBIT_API isobit_status isobit_edges(const isobit_edges_args *args, isobit_edge_list **edges);

/* The H0 barcode, as the edges that merge two components, ordered by length, i and j. Each ends a
 * bar [0, length), and the other x.count - count bars never end. `pairs` must be WITHIN. */
ISOBIT_API isobit_status isobit_h0(const isobit_edges_args *args, isobit_edge_list **merges);

ISOBIT_API int64_t isobit_edge_list_count(const isobit_edge_list *edges);

/* Writes i and j for each edge to `ends`, and its length in the call's precision to `lengths`.
 * Either may be NULL. Both are on the host, as the list is. */
ISOBIT_API isobit_status isobit_edge_list_copy(const isobit_edge_list *edges, int64_t *ends,
                                               void *lengths);
ISOBIT_API void isobit_edge_list_free(isobit_edge_list *edges);

typedef struct isobit_nearest_args {
    size_t struct_size;
    isobit_precision precision;
    isobit_metric metric;
    int64_t coordinates;
    isobit_points x, y; /* finite */
    isobit_pairs pairs; /* ACROSS chooses among y, and WITHIN among the other points of x */
    int64_t k;
    /* `k` of each for each point of x, ordered by length and then by index. */
    int64_t *indices;
    void *lengths;
    int64_t memory_limit;
} isobit_nearest_args;

ISOBIT_API isobit_status isobit_nearest(const isobit_nearest_args *args);

typedef struct isobit_greedy_args {
    size_t struct_size;
    isobit_precision precision;
    isobit_metric metric;
    int64_t coordinates;
    isobit_points x; /* finite */
    int64_t count, first;
    /* `count` of each. Every point of x is within radii[k] of one of indices[0] to indices[k]. */
    int64_t *indices;
    void *radii;
    int64_t memory_limit;
} isobit_greedy_args;

/* A subsample: the point `first`, and then each time the one furthest from those so far, or the
 * lowest of several. */
ISOBIT_API isobit_status isobit_greedy(const isobit_greedy_args *args);

/* What the `x` of a Rips call holds. x.count is always the number of points. Given distances must
 * not be negative or NaN, and an infinite one never joins its pair. */
typedef enum isobit_rips_input {
    ISOBIT_RIPS_INPUT_POINTS = 1,
    ISOBIT_RIPS_INPUT_MATRIX = 2, /* square; only the part below the diagonal is read */
    /* In these three, x.data holds adjacent distances, and the strides are ignored. */
    ISOBIT_RIPS_INPUT_LOWER = 3, /* (1, 0), (2, 0), (2, 1), ... */
    ISOBIT_RIPS_INPUT_UPPER = 4, /* (0, 1), (0, 2), ...: the condensed form */
    ISOBIT_RIPS_INPUT_SPARSE = 5 /* those of `ends`, in any order; other pairs are never joined */
} isobit_rips_input;

typedef struct isobit_rips_args {
    size_t struct_size;
    isobit_precision precision;
    isobit_rips_input input;
    isobit_points x;
    int64_t coordinates;  /* for POINTS */
    isobit_metric metric; /* for POINTS */
    int32_t max_dim;
    const int64_t *ends; /* for SPARSE: i and j of each entry */
    int64_t entries;
    double threshold;
    int64_t modulus; /* a prime under 2^31 */
    int64_t memory_limit;
    int32_t simplices, cocycles; /* non-zero to ask for them */
    /* NULL, or with given distances each point's birth, in the call's precision; INFINITY leaves it
     * out. A pair is then joined no earlier than both its births. Births, distances and the
     * threshold may then be negative, and entries (i, i) are ignored. */
    const void *births;
} isobit_rips_args;

/* The bars of each dimension. It is immutable, so threads may share it. */
typedef struct isobit_barcode isobit_barcode;

ISOBIT_API isobit_status isobit_rips(const isobit_rips_args *args, isobit_barcode **barcode);

/* The bars of one dimension, ordered by birth, death and birth simplex. None has zero length. The
 * arrays belong to the barcode, and those that were not asked for are NULL. A simplex is its
 * vertices in ascending order. */
typedef struct isobit_bars {
    size_t struct_size;
    int64_t count;
    const void *intervals;          /* birth and death of each, in the call's precision */
    const int64_t *birth_simplices; /* dim + 1 vertices each */
    const int64_t *death_simplices; /* dim + 2 each, all -1 for a bar that never ends */
    /* Bar i has the terms from cocycle_starts[i] up to cocycle_starts[i + 1]: none in dimension 0.
     * A term is dim + 1 vertices and a coefficient. The first is the birth simplex, with 1. */
    const int64_t *cocycle_starts;
    const int64_t *cocycle_terms;
    /* Non-zero if a higher threshold would give the same bars, in every dimension. Otherwise they
     * say nothing past the threshold, and a death of INFINITY means only that a bar outlives it. */
    int64_t complete;
} isobit_bars;

ISOBIT_API isobit_status isobit_barcode_bars(const isobit_barcode *barcode, int32_t dim,
                                             isobit_bars *bars);
ISOBIT_API void isobit_barcode_free(isobit_barcode *barcode);

#endif
