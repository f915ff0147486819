/* The seeded cases of the formulas in tensor.h. */
#include <math.h>
#include <stdlib.h>

#include "tensor/expression.h"
#include "verify/cases.h"
#include "verify/seeded.h"

typedef struct parameters {
    int64_t rows, columns; /* lines and their length, or queries and keys */
    int64_t width;         /* of a head; otherwise the step along a line, or of a window */
    bool lines_or_causal;
} parameters;

typedef struct operands {
    parameters of;
    isobit_precision precision;
    int64_t slot; /* the bytes of each array */
    char storage[];
} operands;

enum { SLOTS = 10, HEADS = 4 };

static void *create(isobit_formula formula, isobit_precision precision, const void *given) {
    const parameters *p = given;
    int64_t count = formula != ISOBIT_FORMULA_MASKED_ATTENTION
                        ? p->rows * p->columns * p->width
                        : HEADS * (p->rows + p->columns) * p->width + p->rows * p->columns;
    int64_t slot = count * isobit_element_size(precision);
    operands *own = calloc(1, sizeof *own + SLOTS * slot);
    if (!own) return NULL;
    *own = (operands){*p, precision, slot};
    fill_seeded(precision, own->storage, 5 * count, 1, -2, 4);
    if (formula == ISOBIT_FORMULA_MASKED_ATTENTION)
        for (int64_t i = 0; i < count; i += 3)
            store_real(precision, own->storage + 3 * slot, i, -INFINITY);
    return own;
}

static isobit_array array_in(operands *own, int64_t slot, int32_t rank, const int64_t *shape,
                             const int64_t *strides) {
    return (isobit_array){sizeof(isobit_array),
                          own->storage + slot * own->slot,
                          own->precision,
                          rank,
                          shape,
                          strides};
}

/* Every term is applied to x, |x| or a row of weights, and the results are added up. */
static isobit_status run_expression(void *state, case_output *output) {
    operands *own = state;
    const parameters *p = &own->of;
    enum { X, WEIGHTS, MAGNITUDE, CONSTANT, UNIFORM };
    isobit_step steps[ISOBIT_EXPRESSION_MAX_STEPS] = {{ISOBIT_TERM_INPUT, 0, 0, 0},
                                                      {ISOBIT_TERM_INPUT, 1, 0, 0},
                                                      {ISOBIT_TERM_ABS, X, 0, 0},
                                                      {ISOBIT_TERM_CONSTANT, 0, 0, 0},
                                                      {ISOBIT_TERM_UNIFORM, 0, 0, 0}};
    int32_t last = UNIFORM;
    for (isobit_term term = ISOBIT_TERM_NEGATE; isobit_arity(term); term++) {
        if (!p->lines_or_causal && (term == ISOBIT_TERM_LINE_SUM || term == ISOBIT_TERM_LINE_MAX))
            continue;
        steps[last + 1] = (isobit_step){term, MAGNITUDE, WEIGHTS, X};
        steps[last + 2] = (isobit_step){ISOBIT_TERM_FMA, last + 1, CONSTANT, last};
        last += 2;
    }
    const int64_t shape[] = {p->rows, p->columns}, strides[] = {p->columns * p->width, p->width};
    const isobit_array inputs[] = {array_in(own, 0, 2, shape, strides),
                                   array_in(own, 1, 1, &p->columns, NULL)};
    const isobit_array y = array_in(own, 5, 2, shape, NULL);
    *output = (case_output){y.data, own->slot};
    return isobit_expression(&(isobit_expression_args){
        sizeof(isobit_expression_args), 2, shape, p->lines_or_causal, last + 1, steps, 2, inputs, 1,
        (double[]){0.3}, 1, (uint64_t[]){7}, 1, &y, (int64_t[]){last}});
}

/* Forward and then backward, with two heads of q for each of k. */
static isobit_status run_attention(void *state, case_output *output) {
    operands *own = state;
    const parameters *p = &own->of;
    const int64_t q[] = {1, HEADS, p->rows, p->width}, k[] = {1, HEADS / 2, p->columns, p->width};
    const int64_t mask[] = {1, 1, p->rows, p->columns}, logsumexp[] = {1, HEADS, p->rows, 1};
    const int64_t *shapes[SLOTS] = {q, k, k, mask, q, q, logsumexp, q, k, k};
    isobit_array all[SLOTS];
    for (int i = 0; i < SLOTS; i++) all[i] = array_in(own, i, 4, shapes[i], NULL);
    isobit_masked_attention_args args = {
        sizeof args, &all[0], &all[1], &all[2], &all[3], p->lines_or_causal, 0.25, &all[5],
        &all[6],     NULL,    &all[7], &all[8], &all[9]};
    *output = (case_output){all[5].data, 5 * own->slot};
    isobit_status status = isobit_masked_attention(&args);
    args.by_y = &all[4];
    return status ? status : isobit_masked_attention(&args);
}

/* One plane, with a window of 3 x 3. The indices follow the results. */
static isobit_status run_argmax(void *state, case_output *output) {
    operands *own = state;
    const parameters *p = &own->of;
    char *y = own->storage + 5 * own->slot;
    *output = (case_output){y, 5 * own->slot};
    isobit_window_args args = {.struct_size = sizeof args,
                               .precision = own->precision,
                               .images = 1,
                               .channels = 1,
                               .height = p->rows,
                               .width = p->columns,
                               .window = {{3, 3}, {2, p->width}, {1, 1}, {1, 1}},
                               .x = own->storage,
                               .y = y};
    return isobit_window_argmax(&args, (int64_t *)(y + own->slot));
}

/* Lines of `columns` elements, `width` apart, become twice as long, each result from three taps. */
static isobit_status run_resample(void *state, case_output *output) {
    enum { TAPS = 3, MOST_COLUMNS = 64 };
    operands *own = state;
    const parameters *p = &own->of;
    int64_t indices[TAPS * 2 * MOST_COLUMNS];
    double weights[TAPS * 2 * MOST_COLUMNS];
    for (int64_t i = 0; i < TAPS * 2 * p->columns; i++)
        indices[i] = (i / 2 + i / 7) % p->columns, weights[i] = (double)(i % 11 - 4) / 7;
    *output = (case_output){own->storage + 5 * own->slot, 2 * own->slot};
    return isobit_resample(&(isobit_resample_args){
        sizeof(isobit_resample_args), own->precision, p->rows, p->columns, 2 * p->columns, p->width,
        TAPS, indices, weights, own->storage, own->storage + 5 * own->slot});
}

static const seeded_case resample_cases[] = {
    CASE("last axis", 35, 11, 1, false),
    CASE("rows", 2, 5, 37, false),
};

static const seeded_case argmax_cases[] = {
    CASE("stride 1", 6, 21, 1, false),
    CASE("stride 2", 10, 67, 2, false),
    CASE("stride 3", 4, 50, 3, false),
};

static const seeded_case expression_cases[] = {
    CASE("short rows", 7, 5, 1, false),   CASE("blocks", 3, 1101, 1, false),
    CASE("strided", 5, 40, 3, false),     CASE("short lines", 9, 3, 1, true),
    CASE("long lines", 4, 1077, 1, true), CASE("strided lines", 5, 64, 2, true),
};

static const seeded_case attention_cases[] = {
    CASE("one query", 1, 101, 16, false),
    CASE("odd", 11, 7, 5, false),
    CASE("causal", 41, 41, 24, true),
};

const case_suite tensor_suites[] = {
    {ISOBIT_FORMULA_EXPRESSION, CASES(expression_cases),
     .timed = CASE("every term 64 x 1024", 64, 1024, 1, true), .rate_unit = "G/s",
     .work = 64 * 1024, .create = create, .run = run_expression},
    {ISOBIT_FORMULA_MASKED_ATTENTION, CASES(attention_cases),
     .timed = CASE("128 x 128 x 32", 128, 128, 32, false), .rate_unit = "GFLOP/s",
     .work = 14.0 * HEADS * 128 * 128 * 32, .create = create, .run = run_attention},
    {ISOBIT_FORMULA_WINDOW_ARGMAX, CASES(argmax_cases),
     .timed = CASE("256 x 256", 256, 256, 2, false), .rate_unit = "G/s", .work = 128 * 128,
     .create = create, .run = run_argmax},
    {ISOBIT_FORMULA_RESAMPLE, CASES(resample_cases),
     .timed = CASE("8 x 64 x 128", 8, 64, 128, false), .rate_unit = "G/s", .work = 8 * 128 * 128,
     .create = create, .run = run_resample},
    {0},
};
