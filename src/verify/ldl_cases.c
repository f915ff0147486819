/* The cases of the indefinite factorization. Each factors and solves, and most then estimate the
 * condition and invert. tests/python/test_linalg_ldl.py holds the same calls to their residuals. */
#include "verify/matrix_case.h"

typedef struct parameters {
    isobit_part triangle;
    bool hermitian, is_factored_only;
    int64_t n, sides, count;
    matrix_filling filling;
} parameters;

#define LOWER ISOBIT_PART_LOWER
#define UPPER ISOBIT_PART_UPPER

static const seeded_case cases[] = {
    CASE("stack", LOWER, true, false, 5, 1, 9, UNIFORM),
    CASE("small", UPPER, false, false, 23, 3, 1, GRADED),
    CASE("lower blocks", LOWER, false, false, 141, 7, 1, UNIFORM),
    CASE("upper blocks", UPPER, true, false, 133, 9, 1, UNIFORM),
    CASE("factors", UPPER, true, true, 61, 0, 1, UNIFORM),
    CASE("low rank", LOWER, true, true, 55, 2, 1, REPEATING),
    CASE("upper ties", UPPER, false, true, 19, 2, 1, REPEATING),
    CASE("huge", LOWER, false, false, 13, 1, 1, HUGE_PARTS),
    CASE("tiny", UPPER, false, false, 13, 1, 1, TINY_PARTS),
    CASE("special", LOWER, true, false, 5, 5, 9, SPECIAL),
};

enum { A, PIVOTS, B, NORM, RECIPROCAL };

static void *create(isobit_formula formula, isobit_precision precision, const void *given) {
    (void)formula;
    const parameters *p = given;
    const operand_plan plans[] = {[A] = {p->n, p->n, p->filling, ELEMENTS},
                                  [PIVOTS] = {p->n, 1, ZEROS, INDICES},
                                  [B] = {p->n, p->sides, p->filling, ELEMENTS},
                                  [NORM] = {1, 1, DOMINANT, REALS},
                                  [RECIPROCAL] = {1, 1, ZEROS, REALS}};
    return make_matrix_case(precision, p, p->count, plans, ISOBIT_COUNT(plans));
}

static isobit_status run(void *operands, case_output *output) {
    matrix_case *own = operands;
    const parameters *p = own->parameters;
    const isobit_matrix *it = own->operands;
    restore_matrix_case(own, output);
    const isobit_ldl_args args = {sizeof args,  own->precision, p->triangle,
                                  p->hermitian, own->count,     it[A],
                                  it[PIVOTS],   it[B],          own->info};
    isobit_status status = isobit_ldl(&args);
    if (status || p->is_factored_only) return status;
    status = isobit_ldl_condition(&(isobit_ldl_condition_args){
        sizeof(isobit_ldl_condition_args), own->precision, p->triangle, p->hermitian, own->count,
        it[A], it[PIVOTS], it[NORM], it[RECIPROCAL], own->info});
    return status ? status : isobit_ldl_invert(&args);
}

const case_suite ldl_suites[] = {
    {.formula = ISOBIT_FORMULA_LDL,
     CASES(cases),
     .timed = CASE("512x512", LOWER, true, true, 512, 0, 1, UNIFORM),
     .rate_unit = "Gmadd/s",
     .work = 512.0 * 512 * 512 / 6,
     .create = create,
     .run = run},
    {0},
};
