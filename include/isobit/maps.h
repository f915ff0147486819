/* Elementwise functions, and reductions along an axis. The functions are isobit's own, since libm's
 * bits vary. These calls are those of array.h, for contiguous arrays of one type, in C order. */
#ifndef ISOBIT_MAPS_H
#define ISOBIT_MAPS_H

#include <isobit/core.h>

/* y[i] = f(x[i]), where `formula` has the form MAP. y may be x itself, and must not overlap it
 * otherwise. */
ISOBIT_API isobit_status isobit_map(isobit_formula formula, isobit_precision precision,
                                    int64_t count, const void *x, void *y);

/* y[i] = pow(base[i * base_step], exponent[i * exponent_step]), with steps of 0 or 1. y may be an
 * operand whose step is 1. */
ISOBIT_API isobit_status isobit_pow(isobit_precision precision, int64_t count, const void *base,
                                    int64_t base_step, const void *exponent, int64_t exponent_step,
                                    void *y);

/* Along the middle axis of an outer x length x inner array. For the form REDUCTION, y is outer x
 * inner; for NORMALIZATION it has the shape of x. It must not overlap x. */
ISOBIT_API isobit_status isobit_reduce(isobit_formula formula, isobit_precision precision,
                                       int64_t outer, int64_t length, int64_t inner, const void *x,
                                       void *y);

#endif
