/* QR's cases. tests/python/test_linalg_qr.py holds the same calls to their residuals. */
#include "verify/matrix_case.h"

typedef enum qr_step { FORMED, PIVOTED, APPLIED, SOLVED, SOLVED_ADJOINT } qr_step;

typedef struct parameters {
    qr_step step;
    int64_t m, n, vectors, count;
    matrix_filling filling;
} parameters;

static const seeded_case cases[] = {
    CASE("stack", FORMED, 5, 4, 0, 9, UNIFORM),
    CASE("small", FORMED, 23, 19, 0, 1, GRADED),
    CASE("square stack", FORMED, 4, 4, 0, 9, UNIFORM),
    CASE("special squares", FORMED, 3, 3, 0, 19, SPECIAL),
    CASE("strips", FORMED, 75, 51, 0, 1, UNIFORM),
    CASE("blocks", FORMED, 171, 101, 0, 1, UNIFORM),
    CASE("low rank", FORMED, 43, 37, 0, 1, REPEATING),
    CASE("huge", FORMED, 27, 13, 0, 1, HUGE_PARTS),
    CASE("tiny", FORMED, 27, 13, 0, 1, TINY_PARTS),
    CASE("special", FORMED, 5, 4, 0, 9, SPECIAL),
    CASE("pivoted", PIVOTED, 61, 47, 0, 1, GRADED),
    CASE("pivoted ties", PIVOTED, 19, 40, 0, 1, REPEATING),
    CASE("applied", APPLIED, 170, 21, 37, 1, UNIFORM),
    CASE("applied in strips", APPLIED, 37, 21, 19, 1, UNIFORM),
    CASE("applied wide", APPLIED, 35, 50, 5, 1, UNIFORM),
    CASE("least squares", SOLVED, 70, 33, 9, 1, UNIFORM),
    CASE("shortest", SOLVED, 12, 31, 2, 2, TINY_PARTS),
    CASE("adjoint", SOLVED_ADJOINT, 31, 12, 2, 1, HUGE_PARTS),
};

enum { A, TAU, PIVOTS, LEFT, RIGHT };

static void *create(isobit_formula formula, isobit_precision precision, const void *given) {
    (void)formula;
    const parameters *p = given;
    const int64_t rows = p->step == APPLIED ? p->m : isobit_max(p->m, p->n);
    const operand_plan plans[] = {
        [A] = {p->m, p->n, p->filling, ELEMENTS},
        [TAU] = {isobit_min(p->m, p->n), 1, ZEROS, ELEMENTS},
        [PIVOTS] = {p->step == PIVOTED ? p->n : 0, p->step == PIVOTED, ZEROS, INDICES},
        [LEFT] = {rows, p->vectors, p->filling, ELEMENTS},
        [RIGHT] = {p->vectors, rows, p->filling, ELEMENTS}};
    return make_matrix_case(precision, p, p->count, plans, ISOBIT_COUNT(plans));
}

static isobit_status apply_on_both_sides(const matrix_case *own) {
    isobit_apply_q_args args = {sizeof args,        own->precision,     ISOBIT_LEFT,
                                ISOBIT_ADJOINT,     own->count,         own->operands[A],
                                own->operands[TAU], own->operands[LEFT]};
    args.reflectors.columns = args.tau.rows;
    isobit_status status = isobit_apply_q(&args);
    args.side = ISOBIT_RIGHT, args.c = own->operands[RIGHT];
    return status ? status : isobit_apply_q(&args);
}

static isobit_status run(void *operands, case_output *output) {
    matrix_case *own = operands;
    const qr_step step = ((const parameters *)own->parameters)->step;
    const isobit_matrix a = own->operands[A], tau = own->operands[TAU];
    restore_matrix_case(own, output);
    if (step == SOLVED || step == SOLVED_ADJOINT)
        return isobit_qr_solve(
            &(isobit_qr_solve_args){sizeof(isobit_qr_solve_args), own->precision,
                                    step == SOLVED ? ISOBIT_AS_IS : ISOBIT_ADJOINT, own->count, a,
                                    own->operands[LEFT], own->info});
    isobit_status status = isobit_qr(&(isobit_qr_args){sizeof(isobit_qr_args), own->precision,
                                                       own->count, a, tau, own->operands[PIVOTS]});
    if (status || step == PIVOTED) return status;
    if (step == APPLIED) return apply_on_both_sides(own);
    return isobit_form_q(
        &(isobit_form_q_args){sizeof(isobit_form_q_args), own->precision, own->count, a, tau});
}

const case_suite qr_suites[] = {
    {.formula = ISOBIT_FORMULA_QR,
     CASES(cases),
     .timed = CASE("256x256 with Q", FORMED, 256, 256, 0, 1, UNIFORM),
     .rate_unit = "Gmadd/s",
     .work = 4.0 / 3 * 256 * 256 * 256,
     .create = create,
     .run = run},
    {0},
};
