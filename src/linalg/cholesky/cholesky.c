/* Gustavson's recursion, with the first part at most as wide as one run of a product. */
#include "linalg/cholesky/cholesky.h"

#include "linalg/cholesky/leaf.h"
#include "linalg/triangular/triangular.h"

#define MOST_BLOCK (256 / PARTS) /* these two decide the bits */
#define BLOCK_MULTIPLE 16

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

int64_t factor_cholesky(linalg_run *run, isobit_part part, matrix a) {
    const int64_t n = a.rows;
    if (n <= CHOLESKY_LEAF) return KERNEL(run, isobit_factor_cholesky_leaf)(run, part, &a);
    /* No product may turn a NaN that is never meant to be read into a real part. */
    for (int64_t j = 0; PARTS == 2 && j < n; j++) AT(a, j, j) = real_part(AT(a, j, j));
    const int64_t order = isobit_min(isobit_round_up(n / 2, BLOCK_MULTIPLE), MOST_BLOCK);
    int64_t failed = factor_cholesky(run, part, BLOCK(a, 0, 0, order, order));
    if (failed) return failed;
    eliminate(run, part, a, order);
    failed = factor_cholesky(run, part, BLOCK(a, order, order, n - order, n - order));
    return failed ? order + failed : 0;
}
