/* The maps and reductions, as rows that runtime/formula_row.h describes. A map is defined by
 * map_NAME in functions.h. GPU kernels read these lists too. */
#ifndef ISOBIT_MAPS_FORMULAS_H
#define ISOBIT_MAPS_FORMULAS_H

/* clang-format off */
/* The maps of one argument that Apple's vForce has too, under the same names. */
#define ISOBIT_VFORCE_MAPS(X) \
    UNARY_MAP(X, EXP, exp) \
    UNARY_MAP(X, LOG, log) \
    UNARY_MAP(X, LOG1P, log1p) \
    UNARY_MAP(X, EXPM1, expm1) \
    UNARY_MAP(X, SQRT, sqrt) \
    UNARY_MAP(X, TANH, tanh) \
    UNARY_MAP(X, SIN, sin) \
    UNARY_MAP(X, COS, cos)

/* Those that the cuda and metal backends have. */
#define ISOBIT_GPU_MAPS(X) \
    ISOBIT_VFORCE_MAPS(X) \
    UNARY_MAP(X, ERF, erf)

#define ISOBIT_UNARY_MAPS(X) \
    ISOBIT_GPU_MAPS(X) \
    UNARY_MAP(X, SIGMOID, sigmoid) \
    UNARY_MAP(X, SQUARE, square)

#define ISOBIT_BINARY_MAPS(X) \
    MAP_ROW(X, POW, pow, BINARY_MAP)

/* Reductions that round nothing, and so give the same in any order. functions.h defines each by
 * fold_NAME, which takes two values, and empty_NAME, which is the result for none. */
#define ISOBIT_EXACT_FOLDS(X) \
    REDUCTION_ROW(X, MAX, max, REDUCTION) \
    REDUCTION_ROW(X, MIN, min, REDUCTION)

#define ISOBIT_REDUCTIONS(X) \
    REDUCTION_ROW(X, SUM, sum, REDUCTION) \
    ISOBIT_EXACT_FOLDS(X) \
    REDUCTION_ROW(X, LOGSUMEXP, logsumexp, REDUCTION) \
    REDUCTION_ROW(X, SOFTMAX, softmax, NORMALIZATION)

#define ISOBIT_MAPS_FORMULAS(X) ISOBIT_UNARY_MAPS(X) ISOBIT_BINARY_MAPS(X) ISOBIT_REDUCTIONS(X)

#define UNARY_MAP(X, MEMBER, name) MAP_ROW(X, MEMBER, name, MAP)
#define MAP_ROW(X, MEMBER, name, FORM) \
    X(MEMBER, name, FORM, ISOBIT_REAL_TYPES, 1, "N", isobit_reference_map, isobit_simd_map)
#define REDUCTION_ROW(X, MEMBER, name, FORM) \
    X(MEMBER, name, FORM, ISOBIT_REAL_TYPES, 3, "OUTER LENGTH INNER", \
      isobit_reference_reduce, isobit_simd_reduce)
/* clang-format on */

#endif
