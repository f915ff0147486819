/* The cases of the SVD and of least squares. tests/python/test_linalg_svd.py holds the same calls
 * to their residuals. */
#include <string.h>

#include "verify/matrix_case.h"

typedef enum vectors_wanted { NONE, THIN, FULL } vectors_wanted;

typedef struct parameters {
    int64_t m, n, count;
    matrix_filling filling;
    vectors_wanted u, vh;
    int64_t right_sides; /* of least squares */
    bool saves_memory;
} parameters;

static const seeded_case svd_cases[] = {
    CASE("stack", 3, 3, 9, UNIFORM, .u = THIN, .vh = THIN),
    CASE("one row", 1, 7, 2, UNIFORM, .u = FULL, .vh = FULL),
    CASE("small", 15, 13, 1, GRADED, .u = FULL, .vh = FULL),
    CASE("divided", 77, 70, 1, UNIFORM, .u = THIN, .vh = THIN),
    CASE("in strips", 45, 41, 1, UNIFORM, .u = THIN, .vh = THIN, .saves_memory = true),
    CASE("deflated", 45, 45, 1, GRADED, .u = THIN, .vh = THIN),
    CASE("low rank", 43, 37, 1, REPEATING, .u = FULL, .vh = THIN),
    CASE("tall", 131, 35, 1, UNIFORM, .u = FULL, .vh = THIN),
    CASE("wide", 33, 125, 1, UNIFORM, .u = THIN, .vh = THIN),
    CASE("left alone", 19, 27, 1, HUGE_PARTS, .u = THIN, .vh = NONE),
    CASE("right alone", 27, 19, 1, TINY_PARTS, .u = NONE, .vh = THIN),
    CASE("small values", 6, 5, 9, UNIFORM, .u = NONE, .vh = NONE),
    CASE("graded values", 41, 50, 1, GRADED, .u = NONE, .vh = NONE),
    CASE("low rank values", 43, 37, 1, REPEATING, .u = NONE, .vh = NONE),
    CASE("wide values", 70, 91, 1, UNIFORM, .u = NONE, .vh = NONE),
    CASE("panels", 279, 225, 1, UNIFORM, .u = NONE, .vh = NONE),
    CASE("special", 5, 4, 9, SPECIAL, .u = THIN, .vh = THIN),
};

static const seeded_case least_squares_cases[] = {
    CASE("stack", 5, 3, 9, UNIFORM, .right_sides = 1),
    CASE("square", 47, 47, 1, UNIFORM, .right_sides = 11),
    CASE("tall", 131, 35, 1, HUGE_PARTS, .right_sides = 2),
    CASE("wide", 33, 125, 1, TINY_PARTS, .right_sides = 2),
    CASE("low rank", 43, 37, 1, REPEATING, .right_sides = 3),
    CASE("cut off", 30, 41, 1, GRADED, .right_sides = 3),
    CASE("special", 5, 4, 9, SPECIAL, .right_sides = 2),
};

enum { A, S, U, VH, B = U, RANK = VH };

static void *create_svd(isobit_formula formula, isobit_precision precision, const void *given) {
    (void)formula;
    const parameters *p = given;
    const int64_t k = isobit_min(p->m, p->n);
    operand_plan plans[] = {
        [A] = {p->m, p->n, p->filling, ELEMENTS}, [S] = {k, 1, ZEROS, REALS}, [VH] = {0}};
    if (p->u) plans[U] = (operand_plan){p->m, p->u == FULL ? p->m : k, ZEROS, ELEMENTS};
    if (p->vh) plans[VH] = (operand_plan){p->vh == FULL ? p->n : k, p->n, ZEROS, ELEMENTS};
    return make_matrix_case(precision, p, p->count, plans, ISOBIT_COUNT(plans));
}

static void *create_system(isobit_formula formula, isobit_precision precision, const void *given) {
    (void)formula;
    const parameters *p = given;
    const operand_plan plans[] = {
        [A] = {p->m, p->n, p->filling, ELEMENTS},
        [S] = {isobit_min(p->m, p->n), 1, ZEROS, REALS},
        [B] = {isobit_max(p->m, p->n), p->right_sides, p->filling, ELEMENTS},
        [RANK] = {1, 1, ZEROS, INDICES}};
    return make_matrix_case(precision, p, p->count, plans, ISOBIT_COUNT(plans));
}

/* What a call leaves in A is no part of its result. */
static isobit_status forget_a(const matrix_case *own, isobit_status status) {
    const isobit_matrix a = own->operands[A];
    memset(a.data, 0, own->count * a.step * isobit_element_size(own->precision));
    return status;
}

static isobit_status run_svd(void *operands, case_output *output) {
    matrix_case *own = operands;
    const isobit_matrix *it = own->operands;
    const bool saves_memory = ((const parameters *)own->parameters)->saves_memory;
    restore_matrix_case(own, output);
    return forget_a(
        own, isobit_svd(&(isobit_svd_args){sizeof(isobit_svd_args), own->precision, own->count,
                                           it[A], it[S], it[U], it[VH], own->info, saves_memory}));
}

static isobit_status run_system(void *operands, case_output *output) {
    matrix_case *own = operands;
    const isobit_matrix *it = own->operands;
    restore_matrix_case(own, output);
    return forget_a(own, isobit_least_squares(&(isobit_least_squares_args){
                             sizeof(isobit_least_squares_args), own->precision, own->count, 0x1p-16,
                             it[A], it[B], it[S], it[RANK], own->info}));
}

const case_suite svd_suites[] = {
    {.formula = ISOBIT_FORMULA_SVD,
     CASES(svd_cases),
     .timed = CASE("160x160 with vectors", 160, 160, 1, UNIFORM, .u = THIN, .vh = THIN),
     .rate_unit = "Gmadd/s",
     .work = 14.0 / 3 * 160 * 160 * 160,
     .create = create_svd,
     .run = run_svd},
    {.formula = ISOBIT_FORMULA_LEAST_SQUARES,
     CASES(least_squares_cases),
     .timed = CASE("400x160", 400, 160, 1, UNIFORM, .right_sides = 1),
     .rate_unit = "Gmadd/s",
     .work = (400.0 + 160) * 160 * 160,
     .create = create_system,
     .run = run_system},
    {0},
};
