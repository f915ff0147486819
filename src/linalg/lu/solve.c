/* Solutions and inverses from LU's factors. */
#include "linalg/lu/lu.h"
#include "linalg/vectors.h"

#define LEAST_INVERTED 48 /* these two decide the bits */
#define INVERSE_BLOCK 64

static void undo_row_interchanges(matrix b, const int64_t *pivots) {
    for (int64_t j = 0; j < b.columns; j++) {
        element *column = COLUMN(b, j);
        for (int64_t i = b.rows - 1; i >= 0; i--) {
            const element lowered = column[i];
            column[i] = column[pivots[i] - 1];
            column[pivots[i] - 1] = lowered;
        }
    }
}

/* Turns the inverse of L U to that of P L U. */
static void interchange_columns(linalg_run *run, matrix x, const int64_t *pivots) {
    for (int64_t j = x.columns - 1; j >= 0; j--)
        if (pivots[j] - 1 != j) swap_vectors(run, x.rows, COLUMN(x, j), COLUMN(x, pivots[j] - 1));
}

static bool is_identity(linalg_run *run, matrix b) {
    if (b.rows != b.columns) return false;
    for (int64_t j = 0; j < b.columns; j++)
        if (AT(b, j, j) != 1) return false;
    const int64_t off = b.rows - 1;
    return largest_part(run, BLOCK(b, 1, 0, off, off), ISOBIT_PART_LOWER) == 0 &&
           largest_part(run, BLOCK(b, 0, 1, off, off), ISOBIT_PART_UPPER) == 0;
}

/* L^-1 is a triangle, which takes a third of the work of a solution. */
static void solve_for_identity(linalg_run *run, matrix factors, const int64_t *pivots, matrix b) {
    copy_triangle(lower_factor(factors, ISOBIT_AS_IS), b);
    invert_triangular(run, ISOBIT_LEFT, lower_factor(b, ISOBIT_AS_IS));
    solve_triangular(run, ISOBIT_LEFT, upper_factor(factors, ISOBIT_AS_IS), b);
    interchange_columns(run, b, pivots);
}

void solve_lu(linalg_run *run, matrix factors, const int64_t *pivots, isobit_reading reading,
              matrix b) {
    if (reading & ISOBIT_TRANSPOSED) {
        solve_triangular(run, ISOBIT_LEFT, upper_factor(factors, reading), b);
        solve_triangular(run, ISOBIT_LEFT, lower_factor(factors, reading), b);
        if (pivots) undo_row_interchanges(b, pivots);
    } else if (b.rows >= LEAST_INVERTED && reading == ISOBIT_AS_IS && is_identity(run, b)) {
        solve_for_identity(run, factors, pivots, b);
    } else {
        if (pivots) interchange_rows(b, pivots, 0, b.rows);
        solve_triangular(run, ISOBIT_LEFT, lower_factor(factors, reading), b);
        solve_triangular(run, ISOBIT_LEFT, upper_factor(factors, reading), b);
    }
}

/* Solves X L = U^-1 from the last block of columns to the first. Each block of L makes way. */
void invert_lu(linalg_run *run, matrix a, const int64_t *pivots) {
    const int64_t n = a.rows;
    invert_triangular(run, ISOBIT_RIGHT, upper_factor(a, ISOBIT_AS_IS));
    const workspace_mark mark = run->workspace;
    const matrix l = take_matrix(run, n, isobit_min(n, INVERSE_BLOCK));
    for (int64_t block = isobit_divide_up(n, INVERSE_BLOCK) - 1; block >= 0; block--) {
        const int64_t first = block * INVERSE_BLOCK, width = isobit_min(INVERSE_BLOCK, n - first);
        const int64_t end = first + width;
        const matrix x = BLOCK(a, 0, first, n, width);
        for (int64_t j = 0; j < width; j++) {
            const int64_t top = first + j + 1;
            copy_matrix(run, BLOCK(x, top, j, n - top, 1), ISOBIT_AS_IS,
                        BLOCK(l, top, j, n - top, 1));
            set_diagonal_matrix(BLOCK(x, top, j, n - top, 1), 0);
        }
        multiply(run, -1, BLOCK(a, 0, end, n, n - end), ISOBIT_AS_IS,
                 BLOCK(l, end, 0, n - end, width), ISOBIT_AS_IS, 1, x);
        solve_triangular(run, ISOBIT_RIGHT,
                         lower_factor(BLOCK(l, first, 0, width, width), ISOBIT_AS_IS), x);
    }
    release(run, mark);
    interchange_columns(run, a, pivots);
}
