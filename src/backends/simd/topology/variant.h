/* All that the topology kernels do with vectors. The rest is compiled once, and serves every
 * instruction set and precision through these two tables. */
#ifndef ISOBIT_SIMD_TOPOLOGY_VARIANT_H
#define ISOBIT_SIMD_TOPOLOGY_VARIANT_H

#include "topology/calls.h"

enum { TILE_ROWS = 6, MAX_PANEL_POINTS = 32, MAX_PANEL_ROW_BYTES = 128 };

/* Some points, against a panel: `panel_points` others, stored coordinate after coordinate. */
typedef struct tile {
    isobit_metric metric;
    int64_t coordinates;
    const char *rows[TILE_ROWS], *panel;
} tile;

/* Copies some of a cloud's points to rows with no gaps, scaled to unit length. */
typedef void scale_points_fn(const isobit_cloud *cloud, int64_t coordinates, int64_t first,
                             int64_t count, void *rows);

/* Makes a panel of points that are `step` bytes apart. It repeats the last if they are too few. */
typedef void transpose_points_fn(const void *rows, int64_t step, int64_t count, int64_t coordinates,
                                 void *panel);

typedef struct tile_variant {
    int64_t panel_points;
    /* Stores each row's distances side by side, for `panels` that follow each other. */
    void (*measure)(const tile *it, int64_t panels, char *const out[TILE_ROWS]);
    /* Stores them row after row, and sets bit c of hits[r] if (r, c) is at most bounds[r]. */
    void (*select)(const tile *it, const double bounds[TILE_ROWS], void *lengths,
                   uint32_t hits[TILE_ROWS]);
    scale_points_fn *scale;
    transpose_points_fn *transpose;
} tile_variant;

/* An edge's rank is its place in the filtration. */
#define NO_EDGE INT32_MAX

typedef struct neighbour {
    int32_t vertex, rank;
} neighbour;

/* Searches in rows of ranks, which are padded with NO_EDGE to whole words of 64. */
typedef struct scan_variant {
    /* Sets bit v if row[v] < limit. */
    void (*earlier)(const int32_t *row, int64_t words, int32_t limit, uint64_t *bits);
    /* Whether some v is under the limit in both rows. */
    bool (*share_earlier)(const int32_t *a, const int32_t *b, int64_t words, int32_t limit);
    /* The cofacet search: lists each v whose highest rank in the rows is at most `high`, with
     * that rank, and returns their number. */
    int64_t (*common)(const int32_t *const *rows, int32_t count, int64_t words, int32_t high,
                      neighbour *found);
} scan_variant;

#endif
