/* Elements of an array whose precision is only known at run time, at any address. A double holds
 * every value of either. */
#ifndef ISOBIT_NUMERICS_ELEMENTS_H
#define ISOBIT_NUMERICS_ELEMENTS_H

#include <isobit/core.h>

#include "numerics/nan.h"

typedef float isobit_loose_f32 __attribute__((aligned(1)));
typedef double isobit_loose_f64 __attribute__((aligned(1)));

static inline double load_real(isobit_precision precision, const void *data, int64_t index) {
    return precision == ISOBIT_F32 ? ((const isobit_loose_f32 *)data)[index]
                                   : ((const isobit_loose_f64 *)data)[index];
}

/* Any NaN is stored as the canonical one. */
static inline void store_real(isobit_precision precision, void *data, int64_t index, double value) {
    if (value != value) value = ISOBIT_NAN_F64;
    if (precision == ISOBIT_F32)
        ((isobit_loose_f32 *)data)[index] = (float)value;
    else
        ((isobit_loose_f64 *)data)[index] = value;
}

#endif
