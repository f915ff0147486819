/* The cases of Hermitian eigenproblems. tests/python/test_linalg_eigh.py holds the same calls to
 * their residuals. */
#include "verify/matrix_case.h"

typedef enum wanted_part { EVERYTHING, VALUES_ALONE, MIDDLE_THIRD, INTERVAL } wanted_part;

typedef struct parameters {
    wanted_part wanted;
    isobit_eigenproblem problem;
    isobit_part triangle;
    int64_t n, count;
    matrix_filling filling, filling_of_b;
} parameters;

#define LOWER ISOBIT_EIGEN_STANDARD, ISOBIT_PART_LOWER
#define UPPER ISOBIT_EIGEN_STANDARD, ISOBIT_PART_UPPER

static const seeded_case cases[] = {
    CASE("pairs", EVERYTHING, LOWER, 2, 5, UNIFORM, ZEROS),
    CASE("stack", EVERYTHING, UPPER, 7, 9, UNIFORM, ZEROS),
    CASE("small subset", MIDDLE_THIRD, LOWER, 9, 2, GRADED, ZEROS),
    CASE("zeros", EVERYTHING, LOWER, 19, 1, ZEROS, ZEROS),
    CASE("merged", EVERYTHING, UPPER, 101, 1, UNIFORM, ZEROS),
    CASE("graded", EVERYTHING, LOWER, 53, 1, GRADED, ZEROS),
    CASE("low rank", EVERYTHING, LOWER, 61, 1, REPEATING, ZEROS),
    CASE("huge", EVERYTHING, LOWER, 21, 1, HUGE_PARTS, ZEROS),
    CASE("tiny", EVERYTHING, UPPER, 21, 1, TINY_PARTS, ZEROS),
    CASE("special", EVERYTHING, LOWER, 4, 9, SPECIAL, ZEROS),
    CASE("values", VALUES_ALONE, LOWER, 270, 1, UNIFORM, ZEROS),
    CASE("by index", MIDDLE_THIRD, LOWER, 45, 1, UNIFORM, ZEROS),
    CASE("by interval", INTERVAL, UPPER, 37, 2, UNIFORM, ZEROS),
    CASE("A x = w B x", MIDDLE_THIRD, ISOBIT_EIGEN_AX_BX, ISOBIT_PART_LOWER, 103, 1, UNIFORM,
         DOMINANT),
    CASE("A B x = w x", EVERYTHING, ISOBIT_EIGEN_ABX, ISOBIT_PART_UPPER, 27, 1, UNIFORM, DOMINANT),
    CASE("B A x = w x", EVERYTHING, ISOBIT_EIGEN_BAX, ISOBIT_PART_LOWER, 18, 2, GRADED, DOMINANT),
    CASE("indefinite B", EVERYTHING, ISOBIT_EIGEN_AX_BX, ISOBIT_PART_UPPER, 5, 3, UNIFORM, UNIFORM),
};

enum { A, B, VALUES, VECTORS, FOUND };

static void *create(isobit_formula formula, isobit_precision precision, const void *given) {
    (void)formula;
    const parameters *p = given;
    const int64_t n = p->n, k = p->wanted == MIDDLE_THIRD ? n / 3 : n;
    const bool generalized = p->problem != ISOBIT_EIGEN_STANDARD;
    const bool vectors = p->wanted != VALUES_ALONE, interval = p->wanted == INTERVAL;
    const operand_plan plans[] = {
        [A] = {n, n, p->filling, ELEMENTS},
        [B] = {generalized * n, generalized * n, p->filling_of_b, ELEMENTS},
        [VALUES] = {k, 1, ZEROS, REALS},
        [VECTORS] = {vectors * n, vectors * k, ZEROS, ELEMENTS},
        [FOUND] = {interval, interval, ZEROS, INDICES}};
    return make_matrix_case(precision, p, p->count, plans, ISOBIT_COUNT(plans));
}

static isobit_status run(void *operands, case_output *output) {
    matrix_case *own = operands;
    const parameters *p = own->parameters;
    restore_matrix_case(own, output);
    return isobit_eigh(&(isobit_eigh_args){
        sizeof(isobit_eigh_args), own->precision, p->problem, p->triangle, own->count,
        own->operands[A], own->operands[B], own->operands[VALUES], own->operands[VECTORS],
        .first = p->wanted == MIDDLE_THIRD ? p->n / 3 : 0, .found = own->operands[FOUND],
        .above = -1, .up_to = 2, .info = own->info});
}

const case_suite eigh_suites[] = {
    {.formula = ISOBIT_FORMULA_EIGH,
     CASES(cases),
     .timed = CASE("200x200 with vectors", EVERYTHING, LOWER, 200, 1, UNIFORM, ZEROS),
     .rate_unit = "Gmadd/s",
     .work = 7.0 / 3 * 200 * 200 * 200,
     .create = create,
     .run = run},
    {0},
};
