/* What the files of one variant share. All of them read weights in the panels of quant/packed.h, so
 * that a lane follows one sum; stored weights are gathered to that form first, a run at a time. */
#ifndef ISOBIT_SIMD_LINEAR_STEPS_H
#define ISOBIT_SIMD_LINEAR_STEPS_H

#include "backends/simd/linear/dot.h"
#include "backends/simd/linear/linear.h"
#include "backends/simd/lookahead.h"

#define PANEL_VECTORS (PANEL_ROWS / LANES)

/* The integer register tile. VNNI ends a segment so soon that it pays to hold the chains in
 * registers too, beside fewer sums. */
#ifdef __AVX512VNNI__
#define HOLDS_CHAINS true
#define DOT_VECTORS 4
#define DOT_ROWS 3
#else
#define HOLDS_CHAINS false
#define DOT_VECTORS (PANEL_VECTORS > 2 ? PANEL_VECTORS : 2)
#define DOT_ROWS (REGISTERS / 2 / DOT_VECTORS)
#endif
#define DOT_COLUMNS (DOT_VECTORS * LANES)

/* Whole runs of a panel, or what is left of its last. While they are read, as many bytes from
 * `ahead` on are fetched. */
typedef struct span {
    const uint8_t *bytes, *ahead;
    int64_t terms;
} span;

/* Spans of one length that the only row of x meets side by side: the same terms of several panels,
 * or `successive` runs of one. */
typedef struct bundle {
    span spans[STREAMS];
    int64_t count;
    bool successive;
} bundle;

/* Adds a run's sums, a panel's worth for each span, to the totals of their panels. */
INLINE void add_bundle_sums(const bundle *w, const vec *sums, float *totals) {
    for (int64_t u = 0; u < w->count; u++, totals += w->successive ? 0 : PANEL_ROWS) {
        UNROLL(v, PANEL_VECTORS) {
            vstore(totals + v * LANES, vload(totals + v * LANES) + sums[u * PANEL_VECTORS + v]);
        }
    }
}

INLINE void fetch(const uint8_t *ahead, int64_t bytes) {
    UNROLL_BY(i, bytes, ISOBIT_CACHE_LINE) {
        __builtin_prefetch(ahead + i, 0, 3);
    }
}

/* A segment of DOT_COLUMNS rows of W, unpacked for the tiles. */
typedef struct staged_segment {
    vword codes[SEGMENT_WORDS][DOT_VECTORS];
    vec scale[2][DOT_VECTORS], offset[2][DOT_VECTORS];
    vword operands[SEGMENT_WORDS][DOT_VECTORS]; /* if the form needs them */
} staged_segment;

/* Adds a run to `totals`, which has DOT_COLUMNS for each row of x. Each segment of each tile takes
 * a turn at `ahead`. */
typedef void tiles_fn(const staged_segment *w, int64_t segments, const isobit_activation *x,
                      int64_t rows, float *totals, lookahead ahead);

#define DECLARE_TILES(name, ...) tiles_fn VARIANT(isobit_linear_tiles_##name);
FORMS(DECLARE_TILES)
#undef DECLARE_TILES

/* Brings `blocks` of 16 stored rows to the form of a panel. */
typedef void gather_fn(const uint8_t *rows, int64_t row_bytes, int64_t blocks, uint8_t *panel);

typedef struct kind_kernels {
    form (*form)(void);
    gather_fn *gather;
    void (*one_row)(const bundle *w, const isobit_activation *x, float *totals);
    /* Unpacks a run into the vectors from `first` on. */
    void (*stage)(const span *w, int64_t first, staged_segment *to);
    tiles_fn *tiles;
} kind_kernels;

#define KERNELS_OF(kind) VARIANT(isobit_linear_##kind)
#define DECLARE_KERNELS(kind, ...) extern const kind_kernels KERNELS_OF(kind);
ISOBIT_CODED_KINDS(DECLARE_KERNELS)
#undef DECLARE_KERNELS

#define gather_singles VARIANT(isobit_linear_gather_singles)
#define gather_halves VARIANT(isobit_linear_gather_halves)
#define expand_staged VARIANT(isobit_linear_expand)
#define widen_span VARIANT(isobit_linear_widen)
#define multiply_floats VARIANT(isobit_linear_floats)
#define one_row_floats VARIANT(isobit_linear_one_row_floats)
#define quantize_row VARIANT(isobit_linear_quantize)

gather_fn gather_singles, gather_halves; /* for blocks of one number, of 4 or 2 bytes */

/* These write an F32 panel, which is also one of GEMM's. `kind` is F32, F16 or BF16. */
void expand_staged(form it, const staged_segment *w, int64_t segments, float *panel);
void widen_span(isobit_kind kind, const span *w, float *panel);

/* A few rows meet so many panels at once, for enough chains to hide a multiply-add's latency. */
#define FEW_ROWS_PANELS (PANEL_VECTORS == 1 ? 2 : 1)

/* Adds the runs of `count` such spans to `totals`, which has PANEL_ROWS for each span and row. */
void multiply_floats(isobit_kind kind, const span *w, int64_t count, const real *x, int64_t x_row,
                     int64_t rows, float *totals);

void one_row_floats(isobit_kind kind, const bundle *w, const real *x, float *totals);

void quantize_row(const char *x, int64_t k, int64_t m, isobit_activation *to);

#endif
