/* A strip of A against the tiles of a block of B. */
#include "backends/simd/gemm/strip.h"
#include "backends/simd/gemm/tile.h"

#if defined(__FMA__) && TILE_VECTORS == 2
#include "backends/simd/gemm/tile_avx2.h"
#else
INLINE void add_four_terms(int rows, tile sums, term_cursor *at) {
    UNROLL(l, 4) {
        add_term(rows, TILE_VECTORS, sums, at);
    }
}
#endif

/* Starts to fetch a tile of C, and returns how many of its first rows are left for the sum's turns.
 * A whole AVX-512 tile at once would overfill the miss queue. */
INLINE int start_fetching(int rows, const strip *s, const real *out) {
    if (s->depth < 64 || s->to.out_column != 1) return 0;
    if (VECTOR_IS_LINE && s->depth >= (rows + 1) * s->turn_terms) return rows;
    UNROLL(r, rows) {
        prefetch_row(out + r * s->to.out_row);
    }
    return 0;
}

/* A `hot` tile is full in width, at least four rows high, and has constant steps. */
INLINE void sum_run(int rows, int vectors, bool hot, tile sums, const strip *s, const real *b,
                    const real *out, int64_t a_row, int64_t a_step, int64_t b_step) {
    int unfetched = start_fetching(rows, s, out);
    if (hot)
        FOR_TILE(r, v, TILE_ROWS, TILE_VECTORS) {
            sums[r][v] = vzero();
        }
    term_cursor at = start_tile(rows, vectors, sums, s->a, a_row, a_step, b, b_step, s->b_panel);
    const int64_t turn = VECTOR_IS_LINE ? s->turn_terms : TURN_TERMS;
    int64_t left = s->depth;
    for (; left >= turn; left -= turn) {
        take_turn(s->ahead);
        if (unfetched) prefetch_row(out + --unfetched * s->to.out_row);
        KEEP_ROLLED
        for (int l = 0; l < turn; l += hot ? 4 : 1) {
            if (hot)
                add_four_terms(rows, sums, &at);
            else
                add_term(rows, vectors, sums, &at);
        }
    }
    KEEP_ROLLED
    for (; left > 0; left--) add_term(rows, vectors, sums, &at);
}

/* The common case of emit_sums, without leaving the registers. */
INLINE void emit_whole(int rows, int vectors, tile sums, const destination *to, int64_t column) {
    if (to->earlier) {
        const real *earlier = to->earlier + column;
        FOR_TILE(r, v, rows, vectors) {
            sums[r][v] = vload(earlier + r * to->earlier_row + v * LANES) + sums[r][v];
        }
    }
    real *out = to->out + column;
    if (to->finish) finish_tile(rows, vectors, LANES, sums, to->alpha, to->beta, out, to->out_row);
    store_tile(rows, vectors, LANES, sums, out, to->out_row);
}

INLINE void multiply_tile(int rows, int vectors, const strip *s, const real *b, int64_t column) {
    const destination *to = &s->to;
    int64_t columns = isobit_min(s->end - column, (int64_t)vectors * LANES);
    const real *out = to->out + column;
    tile sums;
    bool wide = rows >= 4 && vectors == TILE_VECTORS && s->b_step == PANEL;
    if (wide && s->a_step == 1)
        sum_run(rows, vectors, true, sums, s, b, out, s->a_row, 1, PANEL);
    else if (wide && s->a_step == rows)
        sum_run(rows, vectors, true, sums, s, b, out, s->a_row, rows, PANEL);
    else
        sum_run(rows, vectors, false, sums, s, b, out, s->a_row, s->a_step, s->b_step);

    if (columns == (int64_t)vectors * LANES && to->out_column == 1 &&
        column - (rows - 1) >= to->low && column + columns - 1 <= to->high) {
        emit_whole(rows, vectors, sums, to, column);
    } else {
        real spilled[TILE_ROWS + 1][TILE_COLUMNS];
        store_tile(rows, vectors, LANES, sums, spilled[0], TILE_COLUMNS);
        emit_sums(to, column, spilled[0], TILE_COLUMNS, rows, columns);
    }
}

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
