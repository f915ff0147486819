/* What the host and pairs.cuh share. Strides count elements. */
#ifndef ISOBIT_KERNELS_PAIRS_H
#define ISOBIT_KERNELS_PAIRS_H

#include <stdint.h>

enum {
    PAIRS_RUN = 256,
    PAIRS_THREADS = 256,
    PAIRS_VECTOR_BYTES = 16,
    PAIRS_TILE = 64,    /* points on each side */
    SURVEY_POINTS = 8,  /* of a block */
    TALLY_CHUNK = 2048, /* tallies that one block adds up */
    TALLY_BITS = 8
};

/* The values of isobit_metric. */
enum { PAIRS_EUCLIDEAN = 1, PAIRS_SQEUCLIDEAN, PAIRS_MANHATTAN, PAIRS_COSINE };

typedef struct pairs_cloud {
    const char *data;
    int64_t count, row, column;
} pairs_cloud;

/* One launch's pairs: the points of x from first_row up to end_row, with those of y from
 * first_column on. Both firsts are multiples of PAIRS_TILE.
 *
 * If `sums` is set, the terms are cut into slices, which are runs or groups. Their sums go there as
 * [slice][i][j], and are added into the first slice, where the other kernels find them. */
typedef struct pairs_band {
    pairs_cloud x, y;
    int64_t terms, slice_terms;
    char *sums;
    int32_t metric, within;
    uint32_t first_row, end_row, first_column;
    uint32_t across;      /* tiles in a row */
    uint32_t stack_bits;  /* 2^this rows of tiles advance together, so that L2 serves their y */
    uint32_t tile_blocks; /* of one slice */
} pairs_band;

typedef struct distances_args {
    pairs_band band;
    char *out;
    int64_t out_row;
} distances_args;

/* A pair is an edge if its sum is at most `bound`, or its rescaled length at most `threshold`.
 * There is a tally for each row of each tile, in the order of the edges. Its low TALLY_BITS count
 * the edges there; the scan adds, above them, how many precede those in its chunk; and `starts` has
 * how many precede each chunk. The edges from first_edge up to end_edge are written, as
 * isobit_edge. */
typedef struct edges_args {
    pairs_band band;
    double bound, threshold;
    uint32_t *tallies;
    const int64_t *starts;
    int64_t first_edge, end_edge;
    char *edges;
} edges_args;

/* Whole chunks. Each one's total goes to `totals`. */
typedef struct scan_args {
    uint32_t *tallies;
    int64_t *totals;
} scan_args;

/* With `to`, writes the points there at unit length. With `flaw`, raises that to the number of
 * points from the first unusable one to the end. */
typedef struct survey_args {
    pairs_cloud from;
    int64_t terms;
    char *to;
    int64_t to_row;
    uint32_t *flaw;
} survey_args;

#endif
