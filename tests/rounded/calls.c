/* Calls a function of a libm on each element, and notes what else each call did. One of one
 * argument ignores the second, which the calling conventions allow. */
#include <errno.h>
#include <fenv.h>

#include "probe.h"

static int32_t raised_exceptions(void) {
    return (fetestexcept(FE_DIVBYZERO) ? ISOBIT_EXCEPTION_DIVIDE_BY_ZERO : 0) |
           (fetestexcept(FE_OVERFLOW) ? ISOBIT_EXCEPTION_OVERFLOW : 0) |
           (fetestexcept(FE_UNDERFLOW) ? ISOBIT_EXCEPTION_UNDERFLOW : 0) |
           (fetestexcept(FE_INVALID) ? ISOBIT_EXCEPTION_INVALID : 0);
}

static const int modes[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};

/* A call that changes the rounding mode counts as having raised everything. */
#define DEFINE_CALLS(name, type)                                                                   \
    PROBE(name, type (*function)(type, type), int mode, int64_t count, const type *x,              \
          const type *y, type(*results), int32_t *exceptions, int32_t *errors) {                   \
        fesetround(modes[mode]);                                                                   \
        for (int64_t i = 0; i < count; i++) {                                                      \
            feclearexcept(FE_ALL_EXCEPT);                                                          \
            errno = 0;                                                                             \
            results[i] = function(x[i], y[i]);                                                     \
            errors[i] = errno;                                                                     \
            exceptions[i] = fegetround() == modes[mode] ? raised_exceptions() : -1;                \
        }                                                                                          \
        fesetround(FE_TONEAREST);                                                                  \
    }

DEFINE_CALLS(probe_calls_float32, float)
DEFINE_CALLS(probe_calls_float64, double)
DEFINE_CALLS(probe_calls_complex64, float _Complex)
DEFINE_CALLS(probe_calls_complex128, double _Complex)
