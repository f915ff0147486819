/* Correctly rounded functions. A real result is the exact value, rounded once to nearest even, so
 * its bits are fixed by mathematics. Complex results are built on the real ones in a fixed order.
 * Special cases are those of C's Annexes F and G. */
#ifndef ISOBIT_ROUNDED_H
#define ISOBIT_ROUNDED_H

#include <isobit/array.h>

/* By C's names. All take f32 and f64; those marked also take c64 and c128. The absolute value and
 * the argument of a complex number are HYPOT and ATAN2 of its parts. */
typedef enum isobit_rounded_function {
    ISOBIT_ROUNDED_EXP = 1, /* complex */
    ISOBIT_ROUNDED_EXP2 = 2,
    ISOBIT_ROUNDED_EXP10 = 3,
    ISOBIT_ROUNDED_EXPM1 = 4,
    ISOBIT_ROUNDED_LOG = 5, /* complex */
    ISOBIT_ROUNDED_LOG2 = 6,
    ISOBIT_ROUNDED_LOG10 = 7, /* complex */
    ISOBIT_ROUNDED_LOG1P = 8,
    ISOBIT_ROUNDED_SQRT = 9, /* complex */
    ISOBIT_ROUNDED_CBRT = 10,
    ISOBIT_ROUNDED_SIN = 11, /* complex, from here to ATANH */
    ISOBIT_ROUNDED_COS = 12,
    ISOBIT_ROUNDED_TAN = 13,
    ISOBIT_ROUNDED_ASIN = 14,
    ISOBIT_ROUNDED_ACOS = 15,
    ISOBIT_ROUNDED_ATAN = 16,
    ISOBIT_ROUNDED_SINH = 17,
    ISOBIT_ROUNDED_COSH = 18,
    ISOBIT_ROUNDED_TANH = 19,
    ISOBIT_ROUNDED_ASINH = 20,
    ISOBIT_ROUNDED_ACOSH = 21,
    ISOBIT_ROUNDED_ATANH = 22,
    ISOBIT_ROUNDED_ERF = 23,
    ISOBIT_ROUNDED_ERFC = 24,
    ISOBIT_ROUNDED_LGAMMA = 25,
    ISOBIT_ROUNDED_TGAMMA = 26,
    ISOBIT_ROUNDED_POW = 27, /* complex. This and the next two have two arguments. */
    ISOBIT_ROUNDED_HYPOT = 28,
    ISOBIT_ROUNDED_ATAN2 = 29
} isobit_rounded_function;

/* The exceptions that a call reports, as bits of a set. The CPU's own flags are left as they were.
 */
typedef enum isobit_exception {
    ISOBIT_EXCEPTION_DIVIDE_BY_ZERO = 1, /* an exact infinity from finite arguments */
    ISOBIT_EXCEPTION_OVERFLOW = 2,
    ISOBIT_EXCEPTION_UNDERFLOW = 4,
    ISOBIT_EXCEPTION_INVALID = 8 /* a NaN from arguments that are none */
} isobit_exception;

/* f(a), or f(a, b). NaN for a `function` that is none. */
ISOBIT_API double isobit_rounded_f64(isobit_rounded_function function, double a, double b);
ISOBIT_API float isobit_rounded_f32(isobit_rounded_function function, float a, float b);

/* y = f(a) or f(a, b), on arrays of one type, under the rules of isobit_array_binary_map. `b` is
 * NULL for a function of one argument. `exceptions`, unless NULL, gets the set that was raised. */
ISOBIT_API isobit_status isobit_array_rounded(isobit_rounded_function function,
                                              const isobit_array *a, const isobit_array *b,
                                              const isobit_array *y, uint32_t *exceptions);

/* The same with less checking, for `count` elements in host memory that are a step apart, in bytes
 * of any sign. The operands may overlap in any way: the result is that of taking the elements one
 * at a time, in order, as NumPy's inner loops do. */
ISOBIT_API isobit_status isobit_rounded_run(isobit_rounded_function function,
                                            isobit_precision precision, int64_t count,
                                            const void *a, int64_t a_step, const void *b,
                                            int64_t b_step, void *y, int64_t y_step,
                                            uint32_t *exceptions);

#endif
