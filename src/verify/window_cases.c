/* The seeded cases of the formulas on images, and their pinned digests. The digests are public API,
 * under numerics version 1: add cases, never change one. */
#include <stdlib.h>

#include "cli/trials.h"
#include "runtime/error.h"
#include "runtime/sizes.h"

typedef struct parameters {
    isobit_formula formula;
    int64_t images, channels, height, width;
    int64_t mode; /* the outputs, the pooling, or whether it trains */
    int64_t groups;
    isobit_window window;
} parameters;

typedef struct trial {
    parameters of;
    isobit_precision precision;
    int64_t results;
    double *x, *weights, *vectors, *y; /* vectors: a bias or scale, a bias, a mean, a variance */
    double storage[];
} trial;

static void *create(const void *given, isobit_precision precision) {
    const parameters *p = given;
    int64_t rows = p->height, columns = p->width, pixels = p->images * p->channels * rows * columns;
    int64_t outputs = p->formula == ISOBIT_FORMULA_WINDOW_PRODUCT ? p->mode : p->channels;
    int64_t weights = outputs * p->channels / p->groups * p->window.size[0] * p->window.size[1];
    if (p->formula != ISOBIT_FORMULA_BATCH_NORM)
        isobit_window_places(&p->window, p->height, p->width, &rows, &columns);
    int64_t results = p->images * outputs * rows * columns;
    trial *it =
        malloc(sizeof *it + (size_t)(pixels + weights + 4 * outputs + results) * sizeof(double));
    if (!it) return NULL;
    double *x = it->storage, *vectors = x + pixels + weights;
    *it = (trial){*p, precision, results, x, x + pixels, vectors, vectors + 4 * outputs};
    fill_seeded(precision, x, pixels, 1, -1, 2);
    fill_seeded(precision, it->weights, weights, 2, -1, 2);
    for (int64_t i = 0; i < 4; i++)
        fill_seeded(precision, vectors + i * outputs, outputs, 3 + (uint64_t)i, 0, 1);
    return it;
}

static isobit_status run(void *state, trial_output *output) {
    const trial *it = state;
    const parameters *p = &it->of;
    *output = (trial_output){it->y, it->results * isobit_element_size(it->precision)};
    double *vectors = it->vectors;
    if (p->formula == ISOBIT_FORMULA_BATCH_NORM)
        return isobit_batch_norm(&(isobit_batch_norm_args){
            sizeof(isobit_batch_norm_args), it->precision, (int32_t)p->mode, p->images, p->channels,
            p->height * p->width, it->x, vectors, vectors + p->channels, vectors + 2 * p->channels,
            vectors + 3 * p->channels, 1e-5, it->y});
    isobit_window_args args = {sizeof args, it->precision, (isobit_pooling)p->mode,
                               p->images,   p->channels,   p->height,
                               p->width,    p->window,     it->x,
                               it->y,       p->mode,       p->groups,
                               it->weights, vectors};
    return (p->formula == ISOBIT_FORMULA_WINDOW_PRODUCT ? isobit_window_product
                                                        : isobit_window_reduce)(&args);
}

#define CASE(name, FORMULA, f32, f64, ...)                                                         \
    {                                                                                              \
        name, {f32, f64}, &(const parameters) { ISOBIT_FORMULA_##FORMULA, __VA_ARGS__ }            \
    }

#define SQUARE(size, stride, padding)                                                              \
    {                                                                                              \
        {size, size}, {stride, stride}, {padding, padding}, { 1, 1 }                               \
    }
#define UNEVEN                                                                                     \
    {                                                                                              \
        {2, 3}, {1, 2}, {0, 2}, { 2, 1 }                                                           \
    }

static const trial_case product_cases[] = {
    CASE("two runs", WINDOW_PRODUCT, 0xd19dd9eb1b67c031U, 0xd3411bf7fcc1eb5cU, 1, 30, 3, 3, 5, 1,
         SQUARE(3, 1, 1)),
    CASE("uneven", WINDOW_PRODUCT, 0x036b1f02e7d3003dU, 0x4e797cbd3be4b39cU, 2, 2, 5, 6, 36, 2,
         UNEVEN),
    CASE("depthwise", WINDOW_PRODUCT, 0x1fdde21da1d725faU, 0xed8f003f44f9c0c5U, 1, 3, 7, 19, 3, 3,
         SQUARE(3, 2, 1)),
};

static const trial_case reduce_cases[] = {
    CASE("max", WINDOW_REDUCE, 0x9aa5e57072cbaa16U, 0xd10efbb5bce0b89bU, 2, 2, 7, 19,
         ISOBIT_POOLING_MAX, 2, SQUARE(3, 2, 1)),
    CASE("mean", WINDOW_REDUCE, 0x27af9ce6f9c4b528U, 0x244793d2a5235fb6U, 1, 3, 5, 6,
         ISOBIT_POOLING_MEAN, 3, UNEVEN),
    CASE("two runs", WINDOW_REDUCE, 0xe5150b45dfd1b3acU, 0xd2fe4e7238b7aec1U, 1, 1, 17, 18,
         ISOBIT_POOLING_SUM, 1, SQUARE(17, 1, 0)),
};

static const trial_case norm_cases[] = {
    CASE("inference", BATCH_NORM, 0xd92d5cb419a25917U, 0x87b874defb1e2df8U, 2, 3, 3, 7, 0, 1,
         SQUARE(0, 0, 0)),
    CASE("training", BATCH_NORM, 0x070501256b94acccU, 0xfddc0b5dc1f9ba3eU, 2, 2, 17, 17, 1, 1,
         SQUARE(0, 0, 0)),
    CASE("features", BATCH_NORM, 0x9524bdc3ac121b1aU, 0x9ee32bf9ed1afd33U, 9, 19, 1, 1, 1, 1,
         SQUARE(0, 0, 0)),
};

const trial_suite window_product_trials = {product_cases,
                                           ISOBIT_COUNT(product_cases),
                                           CASE("64x28x28 to 64, 3x3", WINDOW_PRODUCT,
                                                0x4ac6ff4545bf3d1dU, 0xbf7342b5db8bf450U, 1, 64, 28,
                                                28, 64, 1, SQUARE(3, 1, 1)),
                                           "GFLOP/s",
                                           2.0 * 64 * 28 * 28 * 64 * 9,
                                           create,
                                           run,
                                           NULL};

const trial_suite window_reduce_trials = {reduce_cases,
                                          ISOBIT_COUNT(reduce_cases),
                                          CASE("max of 64x56x56, 3x3 by 2", WINDOW_REDUCE,
                                               0x526f17abc321ec4fU, 0x8fd93a66de89496bU, 1, 64, 56,
                                               56, ISOBIT_POOLING_MAX, 64, SQUARE(3, 2, 1)),
                                          "G/s",
                                          64 * 56 * 56,
                                          create,
                                          run,
                                          NULL};

const trial_suite batch_norm_trials = {norm_cases,
                                       ISOBIT_COUNT(norm_cases),
                                       CASE("training 8x32x28x28", BATCH_NORM, 0x61d9e134d2cd6eb9U,
                                            0x2816f5167dfa165dU, 8, 32, 28, 28, 1, 1,
                                            SQUARE(0, 0, 0)),
                                       "G/s",
                                       8 * 32 * 28 * 28,
                                       create,
                                       run,
                                       NULL};
