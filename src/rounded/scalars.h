/* The members of isobit_scalars by name, for a caller that jumps straight to them. */
#ifndef ISOBIT_ROUNDED_SCALARS_H
#define ISOBIT_ROUNDED_SCALARS_H

#include "numerics/variant.h"
#include "rounded/functions.h"

#define SCALAR_F64(name) VARIANT(isobit_double_##name)
#define SCALAR_F32(name) VARIANT(isobit_single_##name)

#pragma GCC visibility push(hidden)
#define DECLARE(MEMBER, name, count)                                                               \
    isobit_f64_fn VARIANT(isobit_double_##name);                                                   \
    isobit_f32_fn VARIANT(isobit_single_##name);
ISOBIT_ROUNDED_FUNCTIONS(DECLARE)
#undef DECLARE
#pragma GCC visibility pop

#endif
