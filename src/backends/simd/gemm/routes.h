/* What the routes of one variant share. */
#ifndef ISOBIT_SIMD_GEMM_ROUTES_H
#define ISOBIT_SIMD_GEMM_ROUTES_H

#include "backends/simd/gemm/gemm.h"
#include "backends/simd/lookahead.h"
#include "numerics/vector/elements.h"

/* Six rows of accumulators, one row of B and a broadcast fill the registers. */
#define TILE_VECTORS (REGISTERS / 8)
#define TILE_COLUMNS ((int64_t)TILE_VECTORS * PER_VECTOR)
#define STRIP_ROWS (TILE_ROWS / PARTS)
#define PANEL PER_LINE /* columns in a panel of the packed layout */

extern const gemm_variant VARIANT(isobit_gemm_variant);

#define route_tiled VARIANT(isobit_gemm_tiled)
#define route_stream VARIANT(isobit_gemm_stream)
#define route_across VARIANT(isobit_gemm_across)
#define route_dot VARIANT(isobit_gemm_dot)
#define route_dots VARIANT(isobit_gemm_dots)
#define route_runs VARIANT(isobit_gemm_runs)
#define route_tall VARIANT(isobit_gemm_tall)
#define multiply_small VARIANT(isobit_gemm_small)
#define emit_sums VARIANT(isobit_gemm_emit)
#define mirror_rows VARIANT(isobit_gemm_mirror)
#define pack_panels VARIANT(isobit_gemm_pack_panels)
#define pack_strips VARIANT(isobit_gemm_pack_strips)
#define multiply_strip VARIANT(isobit_gemm_strip)

gemm_route_fn route_tiled, route_stream, route_across, route_dot, route_dots, route_runs,
    route_tall;
void multiply_small(const isobit_product *p);
void mirror_rows(const isobit_product *p, int64_t first, int64_t end);

/* Where a run's sums go. They are added to `earlier`, if set. With `finish` they get alpha, beta
 * and the canonical NaN; without, they are stored as they are. Only the band takes part. */
typedef struct destination {
    const element *earlier;
    int64_t earlier_row;
    element *out;
    int64_t out_row, out_column;
    int64_t low, high;
    real alpha, beta;
    bool finish;
#if ISOBIT_IS_COMPLEX
    const isobit_product *product; /* for the rest of the last step */
#endif
} destination;

INLINE destination final_destination(const isobit_product *p) {
    destination to = {.out = (element *)p->c,
                      .out_row = p->c_strides.row,
                      .out_column = p->c_strides.column,
                      .low = p->low,
                      .high = p->high,
                      .alpha = (real)p->alpha,
                      .beta = (real)p->beta,
                      .finish = true};
#if ISOBIT_IS_COMPLEX
    to.product = p;
#endif
    return to;
}

/* Delivers rows x columns sums to the destination's columns from `first` on. Reads `sums` in whole
 * vectors, so up to LANES - 1 elements past a row. */
void emit_sums(const destination *to, int64_t first, const element *sums, int64_t sums_row,
               int64_t rows, int64_t columns);

/* Copies one run of B to the packed layout, padded to whole vectors. */
void pack_panels(element *to, const element *b, int64_t b_row, int64_t b_column, int64_t depth,
                 int64_t columns);

/* Copies A so that the strip at row i starts at to + i * (depth + PANEL). If A's terms are adjacent
 * they stay so, in rows of that pitch; otherwise a strip goes term by term, its rows adjacent. */
void pack_strips(element *to, const element *a, int64_t a_row, int64_t a_column, int64_t rows,
                 int64_t depth);

/* The height of the next strip when `rows` are left. The last two are evened out, because a tile
 * of one or two rows has too few chains to hide the latency of a multiply-add. */
INLINE int64_t strip_height(int64_t rows) {
    if (rows > STRIP_ROWS + STRIP_ROWS / 2) return STRIP_ROWS;
    return rows > STRIP_ROWS ? (rows + 1) / 2 : rows;
}

/* An AVX-512 tile takes in so much that, with few strips to share a block of B, the fetches of
 * TURN_TERMS terms would overfill the miss queue. */
#define TURN_TERMS 32

INLINE int64_t turn_terms_for(int64_t rows) {
    return VECTOR_IS_LINE && rows <= 4 * STRIP_ROWS ? 8 : TURN_TERMS;
}

/* One run of up to STRIP_ROWS rows of A against columns [first, end) of B. */
typedef struct strip {
    int64_t rows, depth, first, end;
    const element *a;
    int64_t a_row, a_step;
    const element *b; /* column `first`; whole vectors must be readable */
    int64_t b_step, b_panel;
    lookahead *ahead;   /* takes a turn */
    int64_t turn_terms; /* every so many terms of a tile: a multiple of 4 */
    destination to;
} strip;

void multiply_strip(const strip *s);

#endif
