/* A recursive form of the inversions that Du Croz and Higham found stable (IMA J. Numer. Anal. 12,
 * 1992): the block off the diagonal meets one half inverted, and is solved with the other. */
#include "linalg/triangular/triangular.h"

#define LEAF 32 /* these two decide the bits */
#define BLOCK_MULTIPLE 16

static void invert_leaf(linalg_run *run, isobit_side side, triangle t) {
    const workspace_mark mark = run->workspace;
    const matrix inverse = take_matrix(run, t.stored.rows, t.stored.rows);
    set_diagonal_matrix(inverse, 1);
    solve_triangular(run, side, t, inverse);
    copy_triangle((triangle){inverse, t.part, ISOBIT_AS_IS, t.unit}, t.stored);
    release(run, mark);
}

/* NOLINTNEXTLINE(misc-no-recursion): it halves the triangle */
void invert_triangular(linalg_run *run, isobit_side side, triangle t) {
    const int64_t n = t.stored.rows;
    if (n <= LEAF) {
        invert_leaf(run, side, t);
        return;
    }
    const int64_t half = isobit_round_up(n / 2, BLOCK_MULTIPLE), rest = n - half;
    const bool lower = t.part == ISOBIT_PART_LOWER, top_first = lower == (side == ISOBIT_LEFT);
    const triangle top = diagonal_block(t, 0, half), bottom = diagonal_block(t, half, rest);
    const matrix between =
        lower ? BLOCK(t.stored, half, 0, rest, half) : BLOCK(t.stored, 0, half, half, rest);
    invert_triangular(run, side, top_first ? top : bottom);
    scale_matrix(run, between, ISOBIT_PART_ALL, -1);
    multiply_triangular(run, side == ISOBIT_LEFT ? ISOBIT_RIGHT : ISOBIT_LEFT,
                        top_first ? top : bottom, between);
    solve_triangular(run, side, top_first ? bottom : top, between);
    invert_triangular(run, side, top_first ? bottom : top);
}
