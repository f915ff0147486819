/* An image as the vertices of a padded grid, with a discrete gradient that leaves few cells.
 *
 * Vertices enter by key and then by position, and a cell with its last vertex, its owner. Pixels
 * that are top cells become vertices by duality: their order is reversed, a ring of -INFINITY goes
 * round them, and a bar (b, d) of dimension k stands for (d, b) of dimension rank - 1 - k. The
 * outermost ring is NaN, which never enters.
 *
 * A vertex's star has a bit for each cell that it owns: the middle one of 3^rank for itself, moved
 * by 3^k for a step along the k-th axis from the last. Directions are ordered by their steps. The
 * gradient pairs a cell with its first cofacet in the star, if that adds a direction before all of
 * its own. The other cells are critical. */
#ifndef ISOBIT_SIMD_TOPOLOGY_CUBICAL_GRID_H
#define ISOBIT_SIMD_TOPOLOGY_CUBICAL_GRID_H

#include "backends/simd/topology/stages.h"
#include "topology/cubical/cubical.h"

enum { STAR_BITS = 5, MOST_LANES = 16, MOST_CRITICAL = 7 };

typedef struct grid {
    const isobit_cubical_call *call;
    int64_t image;
    isobit_precision precision;
    int32_t pixels;
    int32_t rank, margin; /* a signal is an image of one row */
    bool is_dual;
    int32_t size, row, plane; /* in positions; `plane` is 0 in rank 2 */
    int32_t steps[27];        /* from a vertex to the far corner of each cell of its star */
    void *keys;               /* with MOST_LANES to spare */
    /* Forests of the vertices, and of the top cells by their lowest corner. A root holds the
     * complement of its owner. Top cell 0 stands for the outside. */
    int32_t *vertices, *tops;
    uint32_t *stars; /* in rank 3 */
    /* The critical edges, and in rank 3 the squares, as make_critical gives them. */
    isobit_list critical[2];
    /* For each cell that may join vertices, and each that may join top cells: the owner of the cell
     * that it is paired with, or 0. */
    int32_t *partners[2];
    int32_t oldest; /* vertex */
} grid;

static inline isobit_edge make_critical(double key, int32_t owner, int bit) {
    return (isobit_edge){{order_bits(key), (uint64_t)owner << STAR_BITS | (uint64_t)bit}};
}

static inline int32_t owner_of(isobit_edge cell) { return (int32_t)(cell.word[1] >> STAR_BITS); }
static inline int bit_of(isobit_edge cell) { return (int)(cell.word[1] & ((1 << STAR_BITS) - 1)); }

static inline double key_at(const grid *it, int32_t position) {
    return load_real(it->precision, it->keys, position);
}

typedef struct gradient_variant {
    void (*fill_keys)(const grid *it, int32_t first_row, int32_t end_row);
    /* Links the vertices from `first` up to `end`, and the top cells that they own, along the
     * gradient. It writes the critical cells to `found`, which has room for MOST_CRITICAL a vertex,
     * and their numbers to `counts`. It may overwrite tops[spare]. */
    void (*follow)(const grid *it, int32_t first, int32_t end, int32_t spare,
                   isobit_edge *const found[2], int64_t counts[2]);
} gradient_variant;

/* Sets partners[1] in rank 3, once `critical` has only the edges that start loops and the
 * squares that end them, both sorted. It overwrites `vertices`. False if the call has stopped. */
bool isobit_pair_loops(const grid *it, int64_t share, isobit_worker *worker,
                       isobit_context *context);

isobit_status isobit_find_image_bars(const isobit_cubical_call *call,
                                     const gradient_variant *variant, isobit_context *context);

#endif
