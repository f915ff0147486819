/* Random quantized products, between guard pages. */
#ifndef ISOBIT_TESTS_LINEAR_FIXTURE_H
#define ISOBIT_TESTS_LINEAR_FIXTURE_H

#include "gemm_fixture.h"
#include "quant/kinds.h"

typedef struct layer {
    isobit_linear_args args;
    matrix x, y, storage;
    uint8_t *blocks;
    char *expected;
} layer;

#define EACH_KIND(kind)                                                                            \
    for (isobit_kind kind = 0; (kind) < 64; (kind)++)                                              \
        if (isobit_find_kind(kind))

layer random_layer(isobit_kind kind, int64_t m, int64_t n, int64_t k);
void free_layer(layer *it);

/* Whole blocks: at least one, and otherwise at most `most` values. */
int64_t random_length(isobit_kind kind, int64_t most);

/* Codes at either end of their range, against activations of all 127 or all -127, which give the
 * largest sums. */
layer extreme_layer(isobit_kind kind);

/* Row 0 of x has ties, row 1 zeros, rows 2 and 3 what is not finite, and the others extreme scales.
 */
layer special_layer(isobit_kind kind);

/* Sets `expected`, and leaves the reference named. */
void expect_reference(layer *it);

/* Runs `args`, whose y is the layer's, and compares with `expected`. */
void check_once(const layer *it, const isobit_linear_args *args);

/* For the caller to free. */
void *quantized_copy(const isobit_linear_args *args);

#endif
