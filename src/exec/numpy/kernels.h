/* The exact arithmetic of the numpy layer, for one real type and instruction set. */
#ifndef ISOBIT_EXEC_NUMPY_KERNELS_H
#define ISOBIT_EXEC_NUMPY_KERNELS_H

#include <stdbool.h>
#include <stdint.h>

#include "numerics/variant.h"

/* y = f(a, b) on elements that are a step apart, in bytes. The result is that of taking them one at
 * a time, in order, however the operands overlap. */
typedef struct strided_call {
    int64_t count;
    const char *a, *b;
    char *y;
    int64_t a_step, b_step, y_step;
} strided_call;

enum { FOUND_POSITIVE_ZERO = 1, FOUND_NEGATIVE_ZERO = 2, FOUND_NAN = 4 };

typedef struct numpy_kernels {
    /* With four products and two sums, each rounded, as for NumPy's scalars and Python's. */
    void (*multiply_complex)(strided_call call);
    /* With no step fused, as in NumPy for x86-64. */
    void (*divide_complex)(strided_call call);
    /* fmax and fmin, with -0 below +0. */
    void (*fmax)(strided_call call), (*fmin)(strided_call call);
    /* Powers of `a` that take one operation. */
    void (*square)(strided_call call), (*reciprocal)(strided_call call), (*root)(strided_call call);
    /* The set of FOUND_ members. */
    unsigned (*find_special)(const char *x, int64_t count, int64_t step);
    /* Makes `result`, which is the largest or least of `first` and the elements of b, the same for
     * any order of comparisons. */
    void (*settle_extreme)(char *result, const char *first, strided_call call, bool largest);
} numpy_kernels;

#ifdef ISOBIT_VECTOR
void VARIANT(numpy_multiply_complex)(strided_call call);
void VARIANT(numpy_divide_complex)(strided_call call);
#endif

/* For ISOBIT_F32 or ISOBIT_F64. */
const numpy_kernels *numpy_kernels_for(isobit_precision type);

#endif
