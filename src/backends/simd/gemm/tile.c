/* The register tile. Each accumulator lane is one chain of the reference, so the bits follow. The
 * INLINE functions take their shape as constants, and are instantiated for each. */
#include "backends/simd/gemm/routes.h"

typedef vec tile[TILE_ROWS][TILE_VECTORS];

#define FOR_TILE(r, v, rows, vectors)                                                              \
    UNROLL(r, (rows)) UNROLL(v, (vectors))

/* `a` and `a3` point at rows 0 and 3, so that each address is a base plus a scaled index. */
INLINE void add_term(int rows, int vectors, tile sums, const real *a, const real *a3, int64_t a_row,
                     const real *b, int64_t b_panel) {
    vec row[TILE_VECTORS];
    UNROLL(v, vectors) {
        row[v] = vload(b + v * LANES / PANEL * b_panel + v * LANES % PANEL);
    }
    UNROLL(r, rows) {
        vec factor = vsplat((r < 3 ? a : a3)[r % 3 * a_row]);
        UNROLL(v, vectors) { sums[r][v] = vfma(factor, row[v], sums[r][v]); }
    }
}

/* Fetches one line at `ahead` for every two terms, `ahead_step` bytes apart. */
INLINE void sum_run(int rows, int vectors, tile sums, const strip *s, const real *b, int64_t a_row,
                    int64_t a_step, int64_t b_step, const char *ahead, int64_t ahead_step) {
    const real *a = s->a, *a3 = rows > 3 ? a + 3 * a_row : a;
    int64_t b_panel = s->b_panel, left = s->depth;
    FOR_TILE(r, v, rows, vectors) { sums[r][v] = vzero(); }
    for (; left >= 4; left -= 4) {
        UNROLL(u, 4) {
            if (u % 2 == 0) {
                __builtin_prefetch(ahead, 0, 2);
                ahead += ahead_step;
            }
            add_term(rows, vectors, sums, a, a3, a_row, b, b_panel);
            a += a_step, a3 += a_step, b += b_step;
        }
    }
    for (; left > 0; left--, a += a_step, a3 += a_step, b += b_step)
        add_term(rows, vectors, sums, a, a3, a_row, b, b_panel);
}

/* The common case of emit_sums, without leaving the registers. */
INLINE void emit_whole(int rows, int vectors, tile sums, const destination *to, int64_t column) {
    real *out = to->out + column;
    int64_t out_row = to->out_row;
    if (to->earlier) {
        const real *earlier = to->earlier + column;
        FOR_TILE(r, v, rows, vectors) {
            sums[r][v] = vload(earlier + r * to->earlier_row + v * LANES) + sums[r][v];
        }
    }
    if (to->finish) {
        vec alpha = vsplat(to->alpha);
        if (to->beta != 0) {
            vec beta = vsplat(to->beta);
            FOR_TILE(r, v, rows, vectors) {
                sums[r][v] = vfma(alpha, sums[r][v], beta * vload(out + r * out_row + v * LANES));
            }
        } else if (to->alpha != 1) {
            FOR_TILE(r, v, rows, vectors) { sums[r][v] = alpha * sums[r][v]; }
        }
        FOR_TILE(r, v, rows, vectors) { sums[r][v] = vcanonical(sums[r][v]); }
    }
    FOR_TILE(r, v, rows, vectors) { vstore(out + r * out_row + v * LANES, sums[r][v]); }
}

INLINE void multiply_tile(int rows, int vectors, const strip *s, const real *b, int64_t column,
                          const char *ahead, int64_t ahead_step) {
    const destination *to = &s->to;
    int64_t columns = isobit_min(s->end - column, (int64_t)vectors * LANES);
    tile sums;
    if (rows < 4 || vectors < TILE_VECTORS || s->b_step != PANEL)
        sum_run(rows, vectors, sums, s, b, s->a_row, s->a_step, s->b_step, ahead, ahead_step);
    else if (s->a_step == 1)
        sum_run(rows, vectors, sums, s, b, s->a_row, 1, PANEL, ahead, ahead_step);
    else
        sum_run(rows, vectors, sums, s, b, s->a_row, s->a_step, PANEL, ahead, ahead_step);

    if (columns == (int64_t)vectors * LANES && to->out_column == 1 &&
        column - (rows - 1) >= to->low && column + columns - 1 <= to->high) {
        emit_whole(rows, vectors, sums, to, column);
    } else {
        real spilled[TILE_ROWS + 1][TILE_COLUMNS];
        FOR_TILE(r, v, rows, vectors) { vstore(&spilled[r][v * LANES], sums[r][v]); }
        emit_sums(to, column, spilled[0], TILE_COLUMNS, rows, columns);
    }
}

INLINE void prefetch_tile(int rows, const real *first, int64_t row) {
    UNROLL(r, rows) {
        UNROLL_BY(j, TILE_COLUMNS, LINE) {
            __builtin_prefetch(first + r * row + j, 1);
        }
        __builtin_prefetch(first + r * row + TILE_COLUMNS - 1, 1);
    }
}

INLINE void multiply_rows(int rows, const strip *s) {
    const real *b = s->b;
    int64_t turn = 0;
    for (int64_t j = s->first; j < s->end; j += TILE_COLUMNS, turn++) {
        const char *ahead = (const char *)s->a; /* one row of it per tile, then nothing new */
        int64_t step = 0;
        if (turn < s->ahead_rows) {
            ahead = s->ahead + turn * s->ahead_row_bytes;
            step = s->ahead_lines * ISOBIT_CACHE_LINE / (ISOBIT_RUN / 2);
        }
        if (s->depth >= 64 && s->to.out_column == 1) prefetch_tile(rows, s->to.out + j, s->to.out_row);
        int64_t left = s->end - j;
        if (left > TILE_COLUMNS - LANES)
            multiply_tile(rows, TILE_VECTORS, s, b, j, ahead, step);
        else if (left <= LANES)
            multiply_tile(rows, 1, s, b, j, ahead, step);
#if TILE_VECTORS == 4
        else if (left <= (int64_t)2 * LANES)
            multiply_tile(rows, 2, s, b, j, ahead, step);
        else
            multiply_tile(rows, 3, s, b, j, ahead, step);
#endif
        b += TILE_COLUMNS / PANEL * s->b_panel;
    }
}

#define DEFINE_STRIP(rows)                                                                         \
    static void multiply_##rows##_rows(const strip *s) { multiply_rows(rows, s); }

DEFINE_STRIP(1)
DEFINE_STRIP(2)
DEFINE_STRIP(3)
DEFINE_STRIP(4)
DEFINE_STRIP(5)
DEFINE_STRIP(6)

void multiply_strip(const strip *s) {
    static void (*const by_height[TILE_ROWS])(const strip *) = {multiply_1_rows, multiply_2_rows,
                                                                multiply_3_rows, multiply_4_rows,
                                                                multiply_5_rows, multiply_6_rows};
    by_height[s->rows - 1](s);
}
