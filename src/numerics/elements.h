/* Elements of an array whose real type is only known at run time, at any address. A double holds
 * every value of each. What is not a real type loads as NaN and stores nothing. */
#ifndef ISOBIT_NUMERICS_ELEMENTS_H
#define ISOBIT_NUMERICS_ELEMENTS_H

#include "numerics/nan.h"
#include "numerics/types.h"

typedef float isobit_loose_f32 __attribute__((aligned(1)));
typedef double isobit_loose_f64 __attribute__((aligned(1)));
typedef uint16_t isobit_loose_half __attribute__((aligned(1)));

/* For the storage types, out of the way of the loops that call the functions below. A value is
 * rounded to the accumulator first. */
__attribute__((pure)) double isobit_load_narrow(isobit_precision precision, const void *data,
                                                int64_t index);
void isobit_store_narrow(isobit_precision precision, void *data, int64_t index, double value);
__attribute__((const)) double isobit_round_narrow(isobit_precision precision, double value);

static inline double load_real(isobit_precision precision, const void *data, int64_t index) {
    if (precision == ISOBIT_F32) return ((const isobit_loose_f32 *)data)[index];
    if (precision == ISOBIT_F64) return ((const isobit_loose_f64 *)data)[index];
    return isobit_load_narrow(precision, data, index);
}

/* Any NaN is stored as the canonical one. */
static inline void store_real(isobit_precision precision, void *data, int64_t index, double value) {
    if (value != value) value = ISOBIT_NAN_F64;
    if (precision == ISOBIT_F32)
        ((isobit_loose_f32 *)data)[index] = (float)value;
    else if (precision == ISOBIT_F64)
        ((isobit_loose_f64 *)data)[index] = value;
    else
        isobit_store_narrow(precision, data, index, value);
}

/* The value as that type would hold it. */
static inline double round_real(isobit_precision precision, double value) {
    if (precision == ISOBIT_F32) return (float)value;
    return precision == ISOBIT_F64 ? value : isobit_round_narrow(precision, value);
}

#endif
