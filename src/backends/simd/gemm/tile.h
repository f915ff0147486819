/* The register tile. Each accumulator lane is one chain of the reference, so the bits follow. These
 * functions take their shape as constants, and are instantiated for each. */
#ifndef ISOBIT_SIMD_GEMM_TILE_H
#define ISOBIT_SIMD_GEMM_TILE_H

#include "backends/simd/gemm/routes.h"

/* Whether a part of a vector loads as fast as a whole one, so that a ragged B needs no packing. */
#ifdef __AVX512F__
#define READS_PARTS true
#else
#define READS_PARTS false
#endif

typedef vec tile[TILE_ROWS][TILE_VECTORS];

#define FOR_TILE(r, v, rows, vectors)                                                              \
    UNROLL(r, rows)                                                                                \
        UNROLL(v, vectors)

/* X(rows, vectors), by vectors and then rows. */
#if ISOBIT_IS_COMPLEX
#define TILE_HEIGHTS(X, vectors) X(1, vectors) X(2, vectors) X(3, vectors)
#else
#define TILE_HEIGHTS(X, vectors)                                                                   \
    X(1, vectors) X(2, vectors) X(3, vectors) X(4, vectors) X(5, vectors) X(6, vectors)
#endif
#if TILE_VECTORS == 2
#define EACH_TILE_SHAPE(X) TILE_HEIGHTS(X, 1) TILE_HEIGHTS(X, 2)
#else
#define EACH_TILE_SHAPE(X)                                                                         \
    TILE_HEIGHTS(X, 1) TILE_HEIGHTS(X, 2) TILE_HEIGHTS(X, 3) TILE_HEIGHTS(X, 4)
#endif
#define NAME_TILE(rows, vectors) tile_##rows##x##vectors,

/* Where a tile reads its next term. `a3` is row 3, so that each address is a base plus a scaled
 * index. */
typedef struct term_cursor {
    const real *a, *a3, *b;
    int64_t a_row, a_step, b_step, b_panel;
} term_cursor;

INLINE term_cursor start_tile(int rows, int vectors, tile sums, const real *a, int64_t a_row,
                              int64_t a_step, const real *b, int64_t b_step, int64_t b_panel) {
    FOR_TILE(r, v, rows, vectors) {
        sums[r][v] = vzero();
    }
    return (term_cursor){a, rows > 3 ? a + 3 * a_row : a, b, a_row, a_step, b_step, b_panel};
}

/* Of B's last vector it reads `last` elements. */
INLINE void add_part_term(int rows, int vectors, int64_t last, tile sums, term_cursor *at) {
    vec row[TILE_VECTORS];
    UNROLL(v, vectors) {
        const real *b = at->b + v * LANES / PANEL * at->b_panel + v * LANES % PANEL;
        row[v] = v + 1 < vectors || last == LANES ? vload(b) : vload_part(b, last);
    }
    UNROLL(r, rows) {
        vec factor = vsplat(r < 3 ? at->a[r * at->a_row] : at->a3[(r - 3) * at->a_row]);
        UNROLL(v, vectors) {
            sums[r][v] = vfma(factor, row[v], sums[r][v]);
        }
    }
    at->a += at->a_step, at->a3 += at->a_step, at->b += at->b_step;
}

INLINE void add_term(int rows, int vectors, tile sums, term_cursor *at) {
    add_part_term(rows, vectors, LANES, sums, at);
}

/* In these, the last vector of each row has `last` elements. */
INLINE vec load_tile_vector(const real *row, int64_t v, int vectors, int64_t last) {
    if (v + 1 < vectors || last == LANES) return vload(row + v * LANES);
    return vload_part(row + v * LANES, last);
}

INLINE void store_tile(int rows, int vectors, int64_t last, tile sums, real *out, int64_t out_row) {
    FOR_TILE(r, v, rows, vectors) {
        if (v + 1 < vectors || last == LANES)
            vstore(out + r * out_row + v * LANES, sums[r][v]);
        else
            vstore_part(out + r * out_row + v * LANES, sums[r][v], last);
    }
}

INLINE void finish_tile(int rows, int vectors, int64_t last, tile sums, real alpha, real beta,
                        const real *c, int64_t c_row) {
    if (beta != 0) {
        FOR_TILE(r, v, rows, vectors) {
            vec scaled = vsplat(beta) * load_tile_vector(c + r * c_row, v, vectors, last);
            sums[r][v] = vfma(vsplat(alpha), sums[r][v], scaled);
        }
    } else if (alpha != 1) {
        FOR_TILE(r, v, rows, vectors) {
            sums[r][v] = vsplat(alpha) * sums[r][v];
        }
    }
    FOR_TILE(r, v, rows, vectors) {
        sums[r][v] = vcanonical(sums[r][v]);
    }
}

#endif
