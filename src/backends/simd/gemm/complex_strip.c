/* A strip of a complex A against the tiles of a block of B. */
#include "backends/simd/gemm/complex_tile.h"
#include "backends/simd/gemm/strip.h"

#if defined(__FMA__) && TILE_VECTORS == 2
#include "backends/simd/gemm/tile_avx2.h"

INLINE void add_four_terms(tile sums, term_cursor *at) {
    at->a3 = at->a + 1;
    if (at->a_step == PARTS)
        ADD_FOUR_TERMS(TILE_ROWS, PARTS, sums, *at);
    else
        ADD_FOUR_TERMS(TILE_ROWS, TILE_ROWS, sums, *at);
    at->a += 4 * at->a_step, at->b += 4 * at->b_step;
}
#else
INLINE void add_four_terms(tile sums, term_cursor *at) {
    UNROLL(l, 4) add_complex_term(STRIP_ROWS, TILE_VECTORS, LANES, sums, at);
}
#endif

/* A `hot` tile is full, and has constant steps. The rows of C are fetched at once, and the sums
 * between runs a half row at each turn. */
INLINE void sum_run(int rows, int vectors, bool hot, tile sums, const strip *s, const element *b,
                    int64_t column, int64_t a_row, int64_t a_step, int64_t b_step) {
    const destination *to = &s->to;
    if (to->finish && to->out_column == 1 && s->depth >= 16)
        UNROLL(r, rows) prefetch_row(to->out + r * to->out_row + column);
    const element *waiting = to->earlier ? to->earlier : to->out;
    const int64_t half_row = (to->earlier ? to->earlier_row : to->out_row) / PARTS;
    int unfetched = to->earlier || !to->finish ? PARTS * rows : 0;
    term_cursor at = start_complex_tile(vectors, sums, s->a, a_row, a_step, b, b_step, s->b_panel);
    const int64_t turn = VECTOR_IS_LINE ? s->turn_terms : TURN_TERMS;
    int64_t left = s->depth;
    for (; left >= turn; left -= turn) {
        take_turn(s->ahead);
        if (unfetched) prefetch_row(waiting + --unfetched * half_row + column);
        KEEP_ROLLED
        for (int l = 0; l < turn; l += hot ? 4 : 1) {
            if (hot)
                add_four_terms(sums, &at);
            else
                add_complex_term(rows, vectors, LANES, sums, &at);
        }
    }
    KEEP_ROLLED
    for (; left > 0; left--) add_complex_term(rows, vectors, LANES, sums, &at);
}

INLINE void multiply_tile(int rows, int vectors, const strip *s, const element *b, int64_t column) {
    const destination *to = &s->to;
    const int64_t columns = isobit_min(s->end - column, (int64_t)vectors * PER_VECTOR);
    tile sums;
    const bool full = rows == STRIP_ROWS && vectors == TILE_VECTORS && s->b_step == PANEL;
    if (full && s->a_step == 1)
        sum_run(rows, vectors, true, sums, s, b, column, s->a_row, 1, PANEL);
    else if (full && s->a_step == rows)
        sum_run(rows, vectors, true, sums, s, b, column, s->a_row, rows, PANEL);
    else
        sum_run(rows, vectors, false, sums, s, b, column, s->a_row, s->a_step, s->b_step);

    const int64_t last = PARTS * columns - (int64_t)(vectors - 1) * LANES;
    if ((READS_PARTS || last == LANES) && to->out_column == 1 && column - (rows - 1) >= to->low &&
        column + columns - 1 <= to->high) {
        emit_tile(rows, vectors, READS_PARTS ? last : LANES, sums, to, 0, column);
    } else {
        element spilled[STRIP_ROWS + 1][PARTS * TILE_COLUMNS];
        store_sums(rows, vectors, LANES, sums, spilled[0], PARTS * TILE_COLUMNS);
        emit_sums(to, column, spilled[0], PARTS * TILE_COLUMNS, rows, columns);
    }
}

DEFINE_STRIP(1)
DEFINE_STRIP(2)
DEFINE_STRIP(3)

void multiply_strip(const strip *s) {
    static void (*const by_height[STRIP_ROWS])(const strip *) = {multiply_1_rows, multiply_2_rows,
                                                                 multiply_3_rows};
    by_height[s->rows - 1](s);
}
