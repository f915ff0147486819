/* The cases of triangles, LU and Cholesky. tests/python/test_linalg_triangular.py and
 * test_linalg_solve.py hold the same calls to their residuals. */
#include "numerics/elements.h"
#include "verify/matrix_case.h"

/* With INVERSE, a case goes on to the condition number and the inverse. */
enum { ADJOINT = 1, UPPER = 2, UNIT = 4, RIGHT = 8, PRODUCT = 16, IDENTITY = 32, INVERSE = 64 };

typedef struct parameters {
    int64_t m, n, vectors, count;
    matrix_filling filling;
    unsigned options;
} parameters;

static const seeded_case triangular_cases[] = {
    CASE("stack", 4, 4, 3, 9, DOMINANT, INVERSE),
    CASE("small product", 5, 5, 2, 3, UNIFORM, PRODUCT | RIGHT | ADJOINT),
    CASE("one side", 299, 299, 1, 1, DOMINANT, 0),
    CASE("two sides backward", 75, 75, 2, 1, DOMINANT, UPPER),
    CASE("panels", 47, 47, 77, 1, DOMINANT, ADJOINT | INVERSE),
    CASE("unit on the right", 41, 41, 53, 1, GRADED, RIGHT | UPPER | UNIT | INVERSE),
    CASE("blocks", 261, 261, 131, 1, DOMINANT, UPPER),
    CASE("blocks on the right", 259, 259, 9, 1, DOMINANT, RIGHT | UPPER | ADJOINT),
    CASE("product", 263, 263, 21, 1, UNIFORM, PRODUCT),
    CASE("unit product", 37, 37, 45, 1, UNIFORM, PRODUCT | RIGHT | UNIT),
    CASE("huge", 9, 9, 7, 1, HUGE_PARTS, INVERSE),
    CASE("tiny", 9, 9, 7, 1, TINY_PARTS, UPPER | INVERSE),
    CASE("special", 7, 7, 6, 9, SPECIAL, INVERSE),
};

static const seeded_case lu_cases[] = {
    CASE("stack", 3, 3, 1, 9, UNIFORM, INVERSE),
    CASE("small", 8, 8, 5, 3, GRADED, 0),
    CASE("two lines", 29, 29, 17, 1, UNIFORM, 0),
    CASE("small inverse", 15, 15, 15, 2, UNIFORM, IDENTITY),
    CASE("small ties", 7, 7, 1, 9, REPEATING, 0),
    CASE("adjoint", 45, 45, 3, 1, UNIFORM, ADJOINT),
    CASE("inverses", 75, 75, 75, 1, UNIFORM, IDENTITY | INVERSE),
    CASE("panels", 263, 263, 1, 1, UNIFORM, 0),
    CASE("tall", 150, 53, 0, 1, GRADED, 0),
    CASE("wide", 259, 270, 0, 1, UNIFORM, 0),
    CASE("low rank", 37, 43, 0, 1, REPEATING, 0),
    CASE("four", 4, 4, 4, 9, REPEATING, 0),
    CASE("special three", 3, 3, 2, 49, SPECIAL, 0),
    CASE("zeros", 9, 9, 2, 1, ZEROS, INVERSE),
    CASE("huge", 35, 35, 2, 1, HUGE_PARTS, INVERSE),
    CASE("tiny", 35, 35, 2, 1, TINY_PARTS, INVERSE),
    CASE("special", 5, 5, 2, 9, SPECIAL, INVERSE),
    CASE("special strips", 19, 11, 0, 3, SPECIAL, 0),
};

static const seeded_case cholesky_cases[] = {
    CASE("stack", 4, 4, 1, 9, DOMINANT, INVERSE),
    CASE("small", 8, 8, 3, 2, DOMINANT, UPPER),
    CASE("leaf", 31, 31, 2, 1, DOMINANT, UPPER | INVERSE),
    CASE("recursion", 131, 131, 5, 1, DOMINANT, INVERSE),
    CASE("upper", 270, 270, 1, 1, DOMINANT, UPPER),
    CASE("indefinite", 21, 21, 1, 9, UNIFORM, 0),
    CASE("huge", 2, 2, 1, 19, HUGE_PARTS, 0),
    CASE("tiny", 2, 2, 1, 19, TINY_PARTS, UPPER),
    CASE("special", 3, 3, 1, 49, SPECIAL, 0),
};

enum { A, B, PIVOTS, NORM, RECIPROCAL, SIGNIFICAND, EXPONENT };

static void *create(isobit_formula formula, isobit_precision precision, const void *given) {
    (void)formula;
    const parameters *p = given;
    const int64_t order = p->vectors ? p->m : 0;
    const matrix_filling sides = p->options & IDENTITY    ? ZEROS
                                 : p->filling == DOMINANT ? UNIFORM
                                                          : p->filling;
    const operand_plan plans[] = {[A] = {p->m, p->n, p->filling, ELEMENTS},
                                  [B] = {p->options & RIGHT ? p->vectors : order,
                                         p->options & RIGHT ? order : p->vectors, sides, ELEMENTS},
                                  [PIVOTS] = {isobit_min(p->m, p->n), 1, ZEROS, INDICES},
                                  [NORM] = {1, 1, DOMINANT, REALS},
                                  [RECIPROCAL] = {1, 1, ZEROS, REALS},
                                  [SIGNIFICAND] = {1, 1, ZEROS, ELEMENTS},
                                  [EXPONENT] = {1, 1, ZEROS, INDICES}};
    return make_matrix_case(precision, p, p->count, plans, ISOBIT_COUNT(plans));
}

static bool has(const matrix_case *own, unsigned option) {
    return ((const parameters *)own->parameters)->options & option;
}

static isobit_part triangle_of(const matrix_case *own) {
    return has(own, UPPER) ? ISOBIT_PART_UPPER : ISOBIT_PART_LOWER;
}

static isobit_reading reading_of(const matrix_case *own) {
    return has(own, ADJOINT) ? ISOBIT_ADJOINT : ISOBIT_AS_IS;
}

static isobit_status invert_if_asked(const matrix_case *own, isobit_factors factors) {
    if (!has(own, INVERSE)) return ISOBIT_OK;
    const isobit_matrix *it = own->operands;
    isobit_status status = isobit_condition(&(isobit_condition_args){
        sizeof(isobit_condition_args), own->precision, factors, triangle_of(own), reading_of(own),
        own->count, it[A], it[NORM], .reciprocal = it[RECIPROCAL]});
    if (status) return status;
    return isobit_invert(&(isobit_invert_args){sizeof(isobit_invert_args), own->precision, factors,
                                               triangle_of(own), own->count, it[A], it[PIVOTS],
                                               own->info});
}

static isobit_status run_triangular(void *operands, case_output *output) {
    matrix_case *own = operands;
    restore_matrix_case(own, output);
    const isobit_triangular_args args = {.struct_size = sizeof args,
                                         .precision = own->precision,
                                         .side = has(own, RIGHT) ? ISOBIT_RIGHT : ISOBIT_LEFT,
                                         .triangle = triangle_of(own),
                                         .reading = reading_of(own),
                                         .unit_diagonal = has(own, UNIT),
                                         .count = own->count,
                                         .alpha = has(own, RIGHT) ? -0.7 : 1,
                                         .alpha_imaginary = has(own, UNIT) ? 0.3 : 0,
                                         .a = own->operands[A],
                                         .b = own->operands[B]};
    isobit_status status =
        has(own, PRODUCT) ? isobit_triangular_multiply(&args) : isobit_triangular_solve(&args);
    if (status) return status;
    return invert_if_asked(own,
                           has(own, UNIT) ? ISOBIT_FACTORS_UNIT_TRIANGLE : ISOBIT_FACTORS_TRIANGLE);
}

static void put_ones_on_diagonals(const matrix_case *own, isobit_matrix b) {
    const isobit_precision part = isobit_part_type(own->precision);
    for (int64_t member = 0; member < own->count; member++)
        for (int64_t j = 0; j < b.rows; j++)
            store_real(part, b.data,
                       (member * b.step + j * (b.leading + 1)) * (part == own->precision ? 1 : 2),
                       1);
}

static isobit_status run_lu(void *operands, case_output *output) {
    matrix_case *own = operands;
    const isobit_matrix *it = own->operands;
    restore_matrix_case(own, output);
    if (has(own, IDENTITY)) put_ones_on_diagonals(own, it[B]);
    isobit_status status =
        isobit_lu(&(isobit_lu_args){sizeof(isobit_lu_args), own->precision, reading_of(own),
                                    own->count, it[A], it[PIVOTS], it[B], own->info});
    if (status || it[A].rows != it[A].columns) return status;
    status = isobit_lu_determinant(
        &(isobit_determinant_args){sizeof(isobit_determinant_args), own->precision, own->count,
                                   it[A], it[PIVOTS], it[SIGNIFICAND], it[EXPONENT]});
    return status ? status : invert_if_asked(own, ISOBIT_FACTORS_LU);
}

static isobit_status run_cholesky(void *operands, case_output *output) {
    matrix_case *own = operands;
    restore_matrix_case(own, output);
    isobit_status status = isobit_cholesky(
        &(isobit_cholesky_args){sizeof(isobit_cholesky_args), own->precision, triangle_of(own),
                                own->count, own->operands[A], own->operands[B], own->info});
    return status ? status : invert_if_asked(own, ISOBIT_FACTORS_CHOLESKY);
}

const case_suite solve_suites[] = {
    {.formula = ISOBIT_FORMULA_TRIANGULAR,
     CASES(triangular_cases),
     .timed = CASE("256x256 solved", 256, 256, 256, 1, DOMINANT, 0),
     .rate_unit = "Gmadd/s",
     .work = 256.0 * 256 * 256 / 2,
     .create = create,
     .run = run_triangular},
    {.formula = ISOBIT_FORMULA_LU,
     CASES(lu_cases),
     .timed = CASE("400x400", 400, 400, 0, 1, UNIFORM, 0),
     .rate_unit = "Gmadd/s",
     .work = 400.0 * 400 * 400 / 3,
     .create = create,
     .run = run_lu},
    {.formula = ISOBIT_FORMULA_CHOLESKY,
     CASES(cholesky_cases),
     .timed = CASE("400x400", 400, 400, 0, 1, DOMINANT, 0),
     .rate_unit = "Gmadd/s",
     .work = 400.0 * 400 * 400 / 6,
     .create = create,
     .run = run_cholesky},
    {0},
};
