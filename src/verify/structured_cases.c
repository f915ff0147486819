/* The cases of products with a symmetric or Hermitian matrix. tests/python/test_linalg_symmetric.py
 * holds the same calls to GEMM's bits. */
#include "verify/matrix_case.h"

typedef enum structured_step { LEFT, RIGHT, UPDATE, TRANSPOSED_UPDATE } structured_step;

typedef struct parameters {
    structured_step step;
    isobit_part triangle;
    bool hermitian;
    int64_t order, vectors, count;
    matrix_filling filling;
} parameters;

#define LOWER ISOBIT_PART_LOWER
#define UPPER ISOBIT_PART_UPPER

static const seeded_case cases[] = {
    CASE("stack", LEFT, LOWER, true, 5, 3, 7, UNIFORM),
    CASE("left panels", LEFT, UPPER, false, 270, 9, 1, UNIFORM),
    CASE("right panels", RIGHT, LOWER, true, 131, 21, 1, GRADED),
    CASE("special", RIGHT, UPPER, true, 9, 19, 1, SPECIAL),
    CASE("update", UPDATE, LOWER, true, 53, 19, 2, UNIFORM),
    CASE("transposed update", TRANSPOSED_UPDATE, UPPER, false, 35, 270, 1, UNIFORM),
    CASE("special update", TRANSPOSED_UPDATE, LOWER, true, 19, 3, 1, SPECIAL),
};

enum { A, B, C };

static void *create(isobit_formula formula, isobit_precision precision, const void *given) {
    (void)formula;
    const parameters *p = given;
    const bool is_tall = p->step == LEFT || p->step == UPDATE;
    const bool is_update = p->step == UPDATE || p->step == TRANSPOSED_UPDATE;
    const operand_plan square = {p->order, p->order, p->filling, ELEMENTS};
    const operand_plan vectors = {is_tall ? p->order : p->vectors, is_tall ? p->vectors : p->order,
                                  p->filling, ELEMENTS};
    const operand_plan plans[] = {
        [A] = is_update ? vectors : square, [B] = vectors, [C] = is_update ? square : vectors};
    return make_matrix_case(precision, p, p->count, plans, ISOBIT_COUNT(plans));
}

#define FACTORS_AND_OPERANDS(own)                                                                  \
    (own)->count, -0.7, 0.6, 1.3, -0.9, (own)->operands[A], (own)->operands[B], (own)->operands[C]

static isobit_status run(void *operands, case_output *output) {
    matrix_case *own = operands;
    const parameters *p = own->parameters;
    restore_matrix_case(own, output);
    if (p->step == LEFT || p->step == RIGHT)
        return isobit_symmetric_multiply(&(isobit_symmetric_multiply_args){
            sizeof(isobit_symmetric_multiply_args), own->precision, p->triangle, p->hermitian,
            p->step == LEFT ? ISOBIT_LEFT : ISOBIT_RIGHT, FACTORS_AND_OPERANDS(own)});
    return isobit_symmetric_update(&(isobit_symmetric_update_args){
        sizeof(isobit_symmetric_update_args), own->precision, p->triangle, p->hermitian,
        p->step == TRANSPOSED_UPDATE, FACTORS_AND_OPERANDS(own)});
}

const case_suite structured_suites[] = {
    {.formula = ISOBIT_FORMULA_STRUCTURED_PRODUCT,
     CASES(cases),
     .timed = CASE("256x256", LEFT, LOWER, true, 256, 256, 1, UNIFORM),
     .rate_unit = "Gmadd/s",
     .work = 256.0 * 256 * 256,
     .create = create,
     .run = run},
    {0},
};
