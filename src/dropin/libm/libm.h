/* libisobit_libm: the correctly rounded functions under libm's names. They round to nearest in any
 * rounding mode, and raise flags and set errno as C asks. */
#ifndef ISOBIT_DROPIN_LIBM_H
#define ISOBIT_DROPIN_LIBM_H

#include "rounded/functions.h"

/* The fastest that this CPU runs. Until the library's constructor has run, those in plain C. */
extern const isobit_scalars *isobit_libm_scalars __attribute__((visibility("hidden")));

/* Exports a function of this file under a name. The C name differs, so that it meets no declaration
 * of <math.h> and no builtin. */
#define EXPORT(symbol, function)                                                                   \
    ISOBIT_API __typeof__(function) exported_##symbol __asm__(#symbol)                             \
        __attribute__((alias(#function)));

/* By C's names and those of ISO/IEC TS 18661-3. */
#define EXPORT_BOTH(name, for_f64, for_f32)                                                        \
    EXPORT(name, for_f64)                                                                          \
    EXPORT(name##f64, for_f64)                                                                     \
    EXPORT(name##f32x, for_f64)                                                                    \
    EXPORT(name##f, for_f32)                                                                       \
    EXPORT(name##f32, for_f32)

#endif
