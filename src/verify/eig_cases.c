/* The general eigenproblem's cases. tests/python/test_linalg_eig.py holds the same calls to their
 * residuals. */
#include <math.h>

#include "numerics/elements.h"
#include "verify/matrix_case.h"

typedef enum eig_job { VALUES, RIGHT_VECTORS, BOTH_VECTORS, COMPLEX_VECTORS, SORTED_SCHUR } eig_job;

typedef enum eig_pattern {
    FULL,
    UNBALANCED,
    REDUCIBLE, /* a row and a column have zeros off the diagonal */
    DEFECTIVE, /* upper triangular, with ones on the diagonal */
    RISING,    /* tridiagonal, and growing towards its end */
    COUPLED,   /* two rotations, on which the usual shifts stall */
    CYCLIC     /* a permutation, on which the usual shifts do nothing */
} eig_pattern;

typedef struct parameters {
    eig_job job;
    int64_t n, count;
    matrix_filling filling;
    eig_pattern pattern;
} parameters;

static const seeded_case cases[] = {
    CASE("pairs", BOTH_VECTORS, 2, 24, REPEATING, FULL),
    CASE("threes", BOTH_VECTORS, 3, 9, UNIFORM, FULL),
    CASE("stack", COMPLEX_VECTORS, 5, 9, UNIFORM, FULL),
    CASE("values", VALUES, 27, 1, UNIFORM, FULL),
    CASE("graded", BOTH_VECTORS, 19, 1, GRADED, FULL),
    CASE("unbalanced", BOTH_VECTORS, 13, 1, UNIFORM, UNBALANCED),
    CASE("reducible", BOTH_VECTORS, 12, 1, UNIFORM, REDUCIBLE),
    CASE("defective", BOTH_VECTORS, 37, 1, UNIFORM, DEFECTIVE),
    CASE("rising", RIGHT_VECTORS, 17, 1, UNIFORM, RISING),
    CASE("coupled", RIGHT_VECTORS, 4, 1, ZEROS, COUPLED),
    CASE("cyclic", RIGHT_VECTORS, 9, 1, ZEROS, CYCLIC),
    CASE("low rank", RIGHT_VECTORS, 23, 1, REPEATING, FULL),
    CASE("huge", RIGHT_VECTORS, 11, 1, HUGE_PARTS, FULL),
    CASE("tiny", SORTED_SCHUR, 11, 1, TINY_PARTS, FULL),
    CASE("special", RIGHT_VECTORS, 4, 9, SPECIAL, FULL),
    CASE("sorted", SORTED_SCHUR, 25, 1, UNIFORM, REDUCIBLE),
    CASE("multishift", RIGHT_VECTORS, 131, 1, UNIFORM, FULL),
};

enum { A, EIGENVALUES, LEFT, RIGHT, SELECTED };

static void *create(isobit_formula formula, isobit_precision precision, const void *given) {
    (void)formula;
    const parameters *p = given;
    const int64_t left = p->job == BOTH_VECTORS ? p->n : 0, right = p->job == VALUES ? 0 : p->n;
    const operand_plan plans[] = {
        [A] = {p->n, p->n, p->filling, ELEMENTS},
        [EIGENVALUES] = {p->n, 1, ZEROS, COMPLEXES},
        [LEFT] = {left, left, ZEROS, ELEMENTS},
        [RIGHT] = {right, right, ZEROS, p->job == COMPLEX_VECTORS ? COMPLEXES : ELEMENTS},
        [SELECTED] = {p->n, 1, ZEROS, INDICES}};
    return make_matrix_case(precision, p, p->count, plans, ISOBIT_COUNT(plans));
}

static double patterned(const parameters *p, int64_t i, int64_t j, double part) {
    switch (p->pattern) {
    case FULL: break;
    case UNBALANCED: return ldexp(part, 3 * (int)(i - j));
    case REDUCIBLE: return i != j && (i == 3 || j == 7) ? 0 : part;
    case DEFECTIVE: return i < j ? part : i == j;
    case RISING: return isobit_abs(i - j) > 1 ? 0 : ldexp(part, 2 * (int)(i + j - 2 * p->n));
    case COUPLED: return isobit_abs(i - j) > 1 ? 0 : (double)(j - i) * (i + j == 3 ? 0x1p-17 : 1);
    case CYCLIC: return i == (j + 1) % p->n;
    }
    return part;
}

static void impose_pattern(const matrix_case *own) {
    const parameters *p = own->parameters;
    const isobit_precision type = isobit_part_type(own->precision);
    const int64_t parts = type == own->precision ? 1 : 2;
    void *a = own->operands[A].data;
    for (int64_t at = 0; p->pattern != FULL && at < p->n * p->n * parts; at++)
        store_real(type, a, at,
                   patterned(p, at / parts % p->n, at / parts / p->n, load_real(type, a, at)));
}

static isobit_status find_sorted_schur_form(const matrix_case *own) {
    const isobit_matrix *it = own->operands;
    isobit_status status =
        isobit_schur(&(isobit_schur_args){sizeof(isobit_schur_args), own->precision, own->count,
                                          it[A], it[EIGENVALUES], it[RIGHT], own->info});
    if (status) return status;
    for (int64_t i = 0; i < it[SELECTED].rows; i++) ((int64_t *)it[SELECTED].data)[i] = i % 3 == 2;
    return isobit_reorder_schur(
        &(isobit_reorder_schur_args){sizeof(isobit_reorder_schur_args), own->precision, own->count,
                                     it[A], it[EIGENVALUES], it[RIGHT], it[SELECTED], own->info});
}

static isobit_status run(void *operands, case_output *output) {
    matrix_case *own = operands;
    const eig_job job = ((const parameters *)own->parameters)->job;
    const isobit_matrix *it = own->operands;
    restore_matrix_case(own, output);
    impose_pattern(own);
    if (job == SORTED_SCHUR) return find_sorted_schur_form(own);
    return isobit_eig(&(isobit_eig_args){sizeof(isobit_eig_args), own->precision,
                                         job == COMPLEX_VECTORS, own->count, it[A], it[EIGENVALUES],
                                         it[LEFT], it[RIGHT], own->info});
}

const case_suite eig_suites[] = {
    {.formula = ISOBIT_FORMULA_EIG,
     CASES(cases),
     .timed = CASE("128x128 with vectors", RIGHT_VECTORS, 128, 1, UNIFORM, FULL),
     .rate_unit = "Gmadd/s",
     .work = 13.0 * 128 * 128 * 128,
     .create = create,
     .run = run},
    {0},
};
