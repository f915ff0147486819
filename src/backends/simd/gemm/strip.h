/* What the real and the complex strips share. Each defines its multiply_tile. */
#ifndef ISOBIT_SIMD_GEMM_STRIP_H
#define ISOBIT_SIMD_GEMM_STRIP_H

#include "backends/simd/gemm/routes.h"

INLINE void multiply_tile(int rows, int vectors, const strip *s, const element *b, int64_t column);

INLINE void prefetch_row(const element *row) {
    UNROLL_BY(j, TILE_COLUMNS, PER_LINE) {
        __builtin_prefetch(row + j, 1);
    }
    __builtin_prefetch(row + TILE_COLUMNS - 1, 1);
}

INLINE void multiply_rows(int rows, const strip *s) {
    const element *b = s->b;
    for (int64_t j = s->first; j < s->end; j += TILE_COLUMNS) {
        int64_t left = s->end - j;
        if (left > TILE_COLUMNS - PER_VECTOR)
            multiply_tile(rows, TILE_VECTORS, s, b, j);
        else if (left <= PER_VECTOR)
            multiply_tile(rows, 1, s, b, j);
#if TILE_VECTORS == 4
        else if (left <= 2 * PER_VECTOR)
            multiply_tile(rows, 2, s, b, j);
        else
            multiply_tile(rows, 3, s, b, j);
#endif
        b += TILE_COLUMNS / PANEL * s->b_panel;
    }
}

#define DEFINE_STRIP(rows)                                                                         \
    static void multiply_##rows##_rows(const strip *s) { multiply_rows(rows, s); }

#endif
