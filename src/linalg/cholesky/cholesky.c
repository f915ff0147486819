/* Gustavson's recursion, with the first part at most as wide as one run of a product. */
#include "linalg/cholesky/cholesky.h"

#include "linalg/small/small.h"
#include "linalg/triangular/triangular.h"

#define MOST_BLOCK (256 / PARTS) /* these two decide the bits */
#define BLOCK_MULTIPLE 16

static void make_diagonal_real(matrix a) {
    for (int64_t j = 0; PARTS == 2 && j < a.rows; j++) AT(a, j, j) = real_part(AT(a, j, j));
}

static void eliminate(linalg_run *run, isobit_part part, matrix a, int64_t order) {
    const int64_t rest = a.rows - order;
    const triangle factor = {BLOCK(a, 0, 0, order, order), part, ISOBIT_ADJOINT, false};
    const matrix trailing = BLOCK(a, order, order, rest, rest);
    if (part == ISOBIT_PART_LOWER) {
        const matrix below = BLOCK(a, order, 0, rest, order);
        solve_triangular(run, ISOBIT_RIGHT, factor, below);
        multiply_part(run, part, -1, below, ISOBIT_AS_IS, below, ISOBIT_ADJOINT, 1, trailing);
    } else {
        const matrix beside = BLOCK(a, 0, order, order, rest);
        solve_triangular(run, ISOBIT_LEFT, factor, beside);
        multiply_part(run, part, -1, beside, ISOBIT_ADJOINT, beside, ISOBIT_AS_IS, 1, trailing);
    }
}

static int64_t factor_leaf(linalg_run *run, isobit_part part, matrix a) {
    const workspace_mark mark = run->workspace;
    element *room = TAKE(run, element, a.rows * CHOLESKY_LEAF);
    const int64_t failed = KERNEL(run, isobit_factor_small_cholesky)(part, &a, room);
    release(run, mark);
    return failed;
}

/* NOLINTNEXTLINE(misc-no-recursion): it splits the matrix */
int64_t factor_cholesky(linalg_run *run, isobit_part part, matrix a) {
    const int64_t n = a.rows;
    if (n <= CHOLESKY_LEAF) return factor_leaf(run, part, a);
    /* Or a product could turn a NaN that is not to be read into a real part. */
    make_diagonal_real(a);
    const int64_t order = isobit_min(isobit_round_up(n / 2, BLOCK_MULTIPLE), MOST_BLOCK);
    int64_t failed = factor_cholesky(run, part, BLOCK(a, 0, 0, order, order));
    if (failed) return failed;
    eliminate(run, part, a, order);
    failed = factor_cholesky(run, part, BLOCK(a, order, order, n - order, n - order));
    return failed ? order + failed : 0;
}

void solve_cholesky(linalg_run *run, isobit_part part, matrix factor, matrix b) {
    const isobit_reading first = part == ISOBIT_PART_LOWER ? ISOBIT_AS_IS : ISOBIT_ADJOINT;
    solve_triangular(run, ISOBIT_LEFT, (triangle){factor, part, first, false}, b);
    solve_triangular(run, ISOBIT_LEFT, (triangle){factor, part, first ^ ISOBIT_ADJOINT, false}, b);
}

/* NOLINTNEXTLINE(misc-no-recursion): it halves the triangle */
void square_triangle(linalg_run *run, isobit_part part, matrix a) {
    const bool lower = part == ISOBIT_PART_LOWER;
    const isobit_reading first = lower ? ISOBIT_ADJOINT : ISOBIT_AS_IS;
    const int64_t n = a.rows, half = n / 2, rest = n - half;
    if (n <= BLOCK_MULTIPLE) {
        const workspace_mark mark = run->workspace;
        const matrix whole = take_matrix(run, n, n);
        set_diagonal_matrix(whole, 0);
        copy_triangle((triangle){a, part, ISOBIT_AS_IS, false}, whole);
        multiply_part(run, part, 1, whole, first, whole, first ^ ISOBIT_ADJOINT, 0, a);
        make_diagonal_real(a);
        release(run, mark);
        return;
    }
    const matrix top = BLOCK(a, 0, 0, half, half), bottom = BLOCK(a, half, half, rest, rest);
    const matrix between = lower ? BLOCK(a, half, 0, rest, half) : BLOCK(a, 0, half, half, rest);
    square_triangle(run, part, top);
    multiply_part(run, part, 1, between, first, between, first ^ ISOBIT_ADJOINT, 1, top);
    make_diagonal_real(top);
    multiply_triangular(run, lower ? ISOBIT_LEFT : ISOBIT_RIGHT,
                        (triangle){bottom, part, ISOBIT_ADJOINT, false}, between);
    square_triangle(run, part, bottom);
}

void invert_cholesky(linalg_run *run, isobit_part part, matrix a) {
    invert_triangular(run, part == ISOBIT_PART_LOWER ? ISOBIT_LEFT : ISOBIT_RIGHT,
                      (triangle){a, part, ISOBIT_AS_IS, false});
    square_triangle(run, part, a);
}
