/* The smallest calls of isobit/solve.h and qr.h, on the kernels that the library uses for them. */
#include "dropin/direct_solve.h"
#include "linalg/small/small.h"
#include "numerics/vector/elements.h"

#define MOST_CHOLESKY_ORDER (32 / PARTS)

static matrix matrix_of(isobit_matrix a) { return (matrix){a.data, a.rows, a.columns, a.leading}; }

static bool has_nan(element x) { return isnan(real_part(x)) || isnan(imaginary_part(x)); }

__attribute__((cold, noinline)) static void make_canonical(const isobit_matrix *operand,
                                                           isobit_part part) {
    const matrix a = matrix_of(*operand);
    for (int64_t j = 0; j < a.columns; j++)
        for (int64_t i = 0; i < a.rows; i++)
            if (part == ISOBIT_PART_ALL || i == j || (i > j) == (part == ISOBIT_PART_LOWER))
                AT(a, i, j) = make_element(real_canonical(real_part(AT(a, i, j))),
                                           real_canonical(imaginary_part(AT(a, i, j))));
}

/* If it has a NaN, its first `rows` have one. */
INLINE void finish_solution(const isobit_matrix *operand, int64_t rows) {
    const matrix b = matrix_of(*operand);
    bool any = false;
    for (int64_t j = 0; j < b.columns; j++)
        for (int64_t i = 0; i < rows; i++) any |= has_nan(AT(b, i, j));
    if (any) make_canonical(operand, ISOBIT_PART_ALL);
}

/* A factorization never exchanges a row with an earlier one. */
static bool are_from_factoring(const int64_t *pivots, int64_t n) {
    for (int64_t i = 0; i < n; i++)
        if (pivots[i] <= i || pivots[i] > n) return false;
    return true;
}

bool VARIANT(isobit_direct_lu)(const isobit_lu_args *args, bool factoring) {
    const matrix a = matrix_of(args->a), b = matrix_of(args->b);
    const int64_t n = a.rows;
    int64_t *pivots = args->pivots.data;
    if (n == 0 || n != a.columns || n > SMALL_ORDER || b.columns > SMALL_ORDER ||
        args->reading != ISOBIT_AS_IS || (!factoring && !are_from_factoring(pivots, n)))
        return false;
    if (factoring) {
        *args->info = VARIANT(isobit_factor_small_lu)(&a, pivots);
        if (has_nan(AT(a, n - 1, n - 1))) make_canonical(&args->a, ISOBIT_PART_ALL);
    }
    if (b.columns && !*args->info) VARIANT(isobit_solve_small_lu)(&a, pivots, &b);
    finish_solution(&args->b, *args->info ? n : 1);
    return true;
}

bool VARIANT(isobit_direct_cholesky)(const isobit_cholesky_args *args, bool factoring) {
    const matrix a = matrix_of(args->a), b = matrix_of(args->b);
    const int64_t n = a.rows;
    if (n == 0 || n > MOST_CHOLESKY_ORDER || !suits_scalars(n, b)) return false;
    _Alignas(ISOBIT_CACHE_LINE) element room[MOST_CHOLESKY_ORDER * MOST_CHOLESKY_ORDER];
    if (factoring &&
        (*args->info = VARIANT(isobit_factor_small_cholesky)(args->triangle, &a, room)))
        make_canonical(&args->a, args->triangle);
    if (!b.columns) return true;
    triangle t = {a, args->triangle,
                  args->triangle == ISOBIT_PART_LOWER ? ISOBIT_AS_IS : ISOBIT_ADJOINT, false};
    for (int turn = 0; turn < 2 && !*args->info; turn++, t.reading ^= ISOBIT_ADJOINT)
        VARIANT(isobit_sweep_scalars)(SOLVING, ISOBIT_LEFT, &t, &b);
    finish_solution(&args->b, n);
    return true;
}

bool VARIANT(isobit_direct_triangular)(const isobit_triangular_args *args, bool solving) {
    const triangle t = {matrix_of(args->a), args->triangle, args->reading, args->unit_diagonal};
    const matrix b = matrix_of(args->b);
    if (!b.rows || !b.columns || !suits_scalars(t.stored.rows, b) || args->alpha != 1 ||
        args->alpha_imaginary != 0 || first_zero_on_diagonal(t))
        return false;
    VARIANT(isobit_sweep_scalars)(solving ? SOLVING : MULTIPLYING, args->side, &t, &b);
    finish_solution(&args->b, b.rows);
    return true;
}

bool VARIANT(isobit_direct_qr)(const isobit_matrix *operand, void *tau, bool factoring) {
    const matrix a = matrix_of(*operand);
    return factoring ? VARIANT(isobit_factor_small_qr)(&a, tau)
                     : VARIANT(isobit_form_small_q)(&a, tau);
}
