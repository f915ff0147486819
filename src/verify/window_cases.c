/* The cases of the formulas on images. */
#include <stdlib.h>

#include "runtime/error.h"
#include "runtime/sizes.h"
#include "verify/cases.h"
#include "verify/seeded.h"

typedef struct parameters {
    int64_t images, channels, height, width;
    int64_t mode; /* the outputs, the pooling, or whether it trains */
    int64_t groups;
    isobit_window window;
    bool channels_last;
} parameters;

typedef struct operands {
    parameters of;
    isobit_formula formula;
    isobit_precision precision;
    int64_t results;
    double *x, *weights, *vectors, *y; /* vectors: a bias or scale, a bias, a mean, a variance */
    double *output;                    /* y, or the gradients by x and by the weights */
    double storage[];
} operands;

static void *create(isobit_formula formula, isobit_precision precision, const void *given) {
    const parameters *p = given;
    int64_t rows = p->height, columns = p->width, pixels = p->images * p->channels * rows * columns;
    bool is_gradient = formula == ISOBIT_FORMULA_WINDOW_GRADIENT;
    int64_t outputs =
        is_gradient || formula == ISOBIT_FORMULA_WINDOW_PRODUCT ? p->mode : p->channels;
    int64_t weights = outputs * p->channels / p->groups * p->window.size[0] * p->window.size[1];
    if (formula != ISOBIT_FORMULA_BATCH_NORM)
        isobit_window_places(&p->window, p->height, p->width, &rows, &columns);
    int64_t ys = p->images * outputs * rows * columns, gradients = is_gradient * (pixels + weights);
    operands *own = malloc(sizeof *own + (size_t)(pixels + weights + 4 * outputs + ys + gradients) *
                                             sizeof(double));
    if (!own) return NULL;
    double *x = own->storage, *vectors = x + pixels + weights, *y = vectors + 4 * outputs;
    *own = (operands){*p,         formula, precision, is_gradient ? gradients : ys, x,
                      x + pixels, vectors, y,         is_gradient ? y + ys : y};
    if (is_gradient) fill_seeded(precision, y, ys, 7, -1, 2);
    fill_seeded(precision, x, pixels, 1, -1, 2);
    fill_seeded(precision, own->weights, weights, 2, -1, 2);
    for (int64_t i = 0; i < 4; i++)
        fill_seeded(precision, vectors + i * outputs, outputs, 3 + (uint64_t)i, 0, 1);
    return own;
}

static isobit_status run(void *state, case_output *output) {
    const operands *own = state;
    const parameters *p = &own->of;
    *output = (case_output){own->output, own->results * isobit_element_size(own->precision)};
    double *vectors = own->vectors;
    if (own->formula == ISOBIT_FORMULA_BATCH_NORM)
        return isobit_batch_norm(&(isobit_batch_norm_args){
            sizeof(isobit_batch_norm_args), own->precision, (int32_t)p->mode, p->images,
            p->channels, p->height * p->width, own->x, vectors, vectors + p->channels,
            vectors + 2 * p->channels, vectors + 3 * p->channels, 1e-5, own->y});
    isobit_window_args args = {sizeof args,  own->precision, (isobit_pooling)p->mode,
                               p->images,    p->channels,    p->height,
                               p->width,     p->window,      own->x,
                               own->y,       p->mode,        p->groups,
                               own->weights, vectors,        p->channels_last};
    int64_t x_bytes = (own->weights - own->x) * isobit_element_size(own->precision);
    if (own->formula == ISOBIT_FORMULA_WINDOW_GRADIENT)
        return isobit_window_gradient(&args, own->output, (char *)own->output + x_bytes);
    return (own->formula == ISOBIT_FORMULA_WINDOW_PRODUCT ? isobit_window_product
                                                          : isobit_window_reduce)(&args);
}

#define SQUARE(size, stride, padding)                                                              \
    {                                                                                              \
        {size, size}, {stride, stride}, {padding, padding}, { 1, 1 }                               \
    }
#define UNEVEN                                                                                     \
    {                                                                                              \
        {2, 3}, {1, 2}, {0, 2}, { 2, 1 }                                                           \
    }

static const seeded_case product_cases[] = {
    CASE("two runs", 1, 30, 3, 3, 5, 1, SQUARE(3, 1, 1), false),
    CASE("uneven", 2, 2, 5, 6, 36, 2, UNEVEN, false),
    CASE("depthwise", 1, 3, 7, 19, 3, 3, SQUARE(3, 2, 1), false),
    CASE("channels last", 1, 30, 3, 3, 19, 1, SQUARE(3, 1, 1), true),
    CASE("depthwise, channels last", 2, 19, 4, 5, 19, 19, UNEVEN, true),
};

static const seeded_case gradient_cases[] = {
    CASE("two runs of pixels", 2, 2, 17, 16, 9, 1, SQUARE(2, 1, 1), false),
    CASE("two runs of outputs", 1, 2, 3, 3, 260, 1, SQUARE(2, 1, 0), false),
    CASE("uneven", 2, 2, 5, 6, 6, 2, UNEVEN, false),
    CASE("depthwise", 3, 6, 7, 19, 6, 6, SQUARE(3, 2, 1), false),
    CASE("channels last", 2, 18, 5, 6, 6, 2, UNEVEN, true),
    CASE("depthwise, channels last", 2, 19, 4, 5, 19, 19, UNEVEN, true),
};

static const seeded_case reduce_cases[] = {
    CASE("max", 2, 2, 7, 19, ISOBIT_POOLING_MAX, 2, SQUARE(3, 2, 1), false),
    CASE("mean", 1, 3, 5, 6, ISOBIT_POOLING_MEAN, 3, UNEVEN, false),
    CASE("two runs", 1, 1, 17, 18, ISOBIT_POOLING_SUM, 1, SQUARE(17, 1, 0), false),
};

static const seeded_case norm_cases[] = {
    CASE("inference", 2, 3, 3, 7, 0, 1, SQUARE(0, 0, 0), false),
    CASE("training", 2, 2, 17, 17, 1, 1, SQUARE(0, 0, 0), false),
    CASE("features", 9, 19, 1, 1, 1, 1, SQUARE(0, 0, 0), false),
};

const case_suite window_suites[] = {
    {.formula = ISOBIT_FORMULA_WINDOW_PRODUCT,
     CASES(product_cases),
     .timed = CASE("64x28x28 to 64, 3x3", 1, 64, 28, 28, 64, 1, SQUARE(3, 1, 1), false),
     .rate_unit = "GFLOP/s",
     .work = 2.0 * 64 * 28 * 28 * 64 * 9,
     .create = create,
     .run = run},
    {.formula = ISOBIT_FORMULA_WINDOW_GRADIENT,
     CASES(gradient_cases),
     .timed = CASE("32x14x14 to 64, 3x3", 1, 32, 14, 14, 64, 1, SQUARE(3, 1, 1), false),
     .rate_unit = "GFLOP/s",
     .work = 4.0 * 32 * 14 * 14 * 64 * 9,
     .create = create,
     .run = run},
    {.formula = ISOBIT_FORMULA_WINDOW_REDUCE,
     CASES(reduce_cases),
     .timed = CASE("max of 64x56x56, 3x3 by 2", 1, 64, 56, 56, ISOBIT_POOLING_MAX, 64,
                   SQUARE(3, 2, 1), false),
     .rate_unit = "G/s",
     .work = 64 * 56 * 56,
     .create = create,
     .run = run},
    {.formula = ISOBIT_FORMULA_BATCH_NORM,
     CASES(norm_cases),
     .timed = CASE("training 8x32x28x28", 8, 32, 28, 28, 1, 1, SQUARE(0, 0, 0), false),
     .rate_unit = "G/s",
     .work = 8 * 32 * 28 * 28,
     .create = create,
     .run = run},
    {0},
};
