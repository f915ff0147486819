/* The cases of isobit/vector.h. Each runs every operation that it can, on operands of its own.
 * Netlib's testers hold the same kernels to their answers: see tests/python/test_netlib_blas.py. */
#include "verify/matrix_case.h"

typedef struct parameters {
    int64_t n, increment;
    matrix_filling filling;
    isobit_storage storage; /* these two are for a matrix */
    int64_t band;
    bool one_call; /* for timing: y += alpha x, or the Hermitian product */
} parameters;

enum { A, X, Y, FACTORS, RESULTS };

static void *element_of(const matrix_case *own, int operand, int64_t i, int64_t j) {
    const isobit_matrix *it = &own->operands[operand];
    return (char *)it->data + (i + j * it->rows) * isobit_element_size(own->precision);
}

/* Column j of an operand, as `n` elements. */
static isobit_vector vector_of(const matrix_case *own, int operand, int64_t j, int64_t n) {
    const int64_t increment = ((const parameters *)own->parameters)->increment;
    return (isobit_vector){element_of(own, operand, increment < 0 ? (1 - n) * increment : 0, j),
                           increment};
}

static void *create_operands(isobit_precision precision, const parameters *p, int64_t order,
                             int64_t calls) {
    const int64_t length = p->n * isobit_max(p->increment, -p->increment);
    const operand_plan plans[] = {[A] = {order, order, p->filling, ELEMENTS},
                                  [X] = {length, calls, order ? UNIFORM : p->filling, ELEMENTS},
                                  [Y] = {length, calls, p->filling, ELEMENTS},
                                  [FACTORS] = {4, 1, UNIFORM, ELEMENTS},
                                  [RESULTS] = {2, calls, ZEROS, ELEMENTS}};
    return make_matrix_case(precision, p, 1, plans, ISOBIT_COUNT(plans));
}

static const seeded_case vector_cases[] = {
    CASE("short", 3, 1, .filling = UNIFORM),    CASE("ragged", 45, 1, .filling = GRADED),
    CASE("ties", 300, 1, .filling = REPEATING), CASE("backwards", 4500, -2, .filling = UNIFORM),
    CASE("long", 50021, 1, .filling = UNIFORM), CASE("huge", 77, 1, .filling = HUGE_PARTS),
    CASE("tiny", 77, 3, .filling = TINY_PARTS), CASE("special", 61, 1, .filling = SPECIAL),
};

static void *create_vectors(isobit_formula formula, isobit_precision precision, const void *given) {
    (void)formula;
    const parameters *p = given;
    return create_operands(precision, p, 0, p->one_call ? 1 : ISOBIT_VECTOR_WIDE_DOT);
}

static isobit_status run_vectors(void *operands, case_output *output) {
    matrix_case *own = operands;
    const parameters *p = own->parameters;
    restore_matrix_case(own, output);
    const int calls = p->one_call ? 1 : ISOBIT_VECTOR_WIDE_DOT - (own->precision != ISOBIT_F32);
    isobit_status status = ISOBIT_OK;
    for (int call = 0; call < calls && !status; call++)
        status = isobit_apply_vector(&(isobit_vector_args){
            sizeof(isobit_vector_args), own->precision,
            p->one_call ? ISOBIT_VECTOR_ADD : (isobit_vector_operation)(call + 1), p->n,
            element_of(own, FACTORS, 0, 0), element_of(own, FACTORS, 1, 0),
            vector_of(own, X, call, p->n), vector_of(own, Y, call, p->n),
            element_of(own, RESULTS, 0, call)});
    return status;
}

static const seeded_case matrix_cases[] = {
    CASE("short", 3, 1, .filling = DOMINANT),
    CASE("ragged", 43, -2, .filling = DOMINANT),
    CASE("pieces", 331, 1, .filling = DOMINANT),
    CASE("special", 14, 1, .filling = SPECIAL),
    CASE("packed", 23, 1, UNIFORM, .storage = ISOBIT_STORED_PACKED),
    CASE("narrow band", 19, 3, UNIFORM, ISOBIT_STORED_BAND, .band = 2),
    CASE("wide band", 47, 1, UNIFORM, ISOBIT_STORED_BAND, .band = 21),
};

/* Every operation, with each triangle and each reading. */
enum { FORMS = 8, MATRIX_CALLS = FORMS * ISOBIT_HERMITIAN_RANK_2_UPDATE };

static void *create_matrix(isobit_formula formula, isobit_precision precision, const void *given) {
    (void)formula;
    const parameters *p = given;
    return create_operands(precision, p, p->n, p->one_call ? 1 : MATRIX_CALLS);
}

static isobit_status run_matrix_call(const matrix_case *own, int call, int64_t column) {
    const parameters *p = own->parameters;
    const isobit_matrix_vector_operation operation = call / FORMS + 1;
    const bool is_band = p->storage == ISOBIT_STORED_BAND, upper = call & 4;
    const bool general = operation == ISOBIT_BAND_PRODUCT || operation == ISOBIT_GENERAL_UPDATE;
    if (operation == ISOBIT_BAND_PRODUCT ? !is_band
        : general                        ? p->storage != ISOBIT_STORED_FULL
                                         : is_band && operation > ISOBIT_GENERAL_UPDATE)
        return ISOBIT_OK;
    return isobit_apply_matrix_vector(&(isobit_matrix_vector_args){
        .struct_size = sizeof(isobit_matrix_vector_args),
        .precision = own->precision,
        .operation = operation,
        .storage = p->storage,
        .triangle = general ? ISOBIT_PART_ALL
                    : upper ? ISOBIT_PART_UPPER
                            : ISOBIT_PART_LOWER,
        .reading = call & 3,
        .unit_diagonal = call % 3 == 0 && p->n < 100, /* a large one would overflow */
        .conjugate_x = call & 1,
        .conjugate_y = call & 2,
        .rows = p->n - (general && upper),
        .columns = p->n - (general && !upper),
        .below = general || !upper ? p->band : 0,
        .above = general || upper ? p->band - 1 : 0,
        .alpha = element_of(own, FACTORS, 0, 0),
        .beta = element_of(own, FACTORS, 1, 0),
        .a = own->operands[A].data,
        .leading = p->n,
        .x = vector_of(own, X, column, p->n),
        .y = vector_of(own, Y, column, p->n)});
}

static isobit_status run_matrix(void *operands, case_output *output) {
    matrix_case *own = operands;
    restore_matrix_case(own, output);
    if (((const parameters *)own->parameters)->one_call) return run_matrix_call(own, FORMS, 0);
    isobit_status status = ISOBIT_OK;
    for (int call = 0; call < MATRIX_CALLS && !status; call++)
        status = run_matrix_call(own, call, call);
    return status;
}

const case_suite vector_suites[] = {
    {.formula = ISOBIT_FORMULA_VECTOR,
     CASES(vector_cases),
     .timed = CASE("add 100000", 100000, 1, UNIFORM, .one_call = true),
     .rate_unit = "Gmadd/s",
     .work = 100000,
     .create = create_vectors,
     .run = run_vectors},
    {.formula = ISOBIT_FORMULA_MATRIX_VECTOR,
     CASES(matrix_cases),
     .timed = CASE("hermitian 512", 512, 1, UNIFORM, .one_call = true),
     .rate_unit = "Gmadd/s",
     .work = 512 * 512,
     .create = create_matrix,
     .run = run_matrix},
    {0},
};
