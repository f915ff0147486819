/* Calls one of libm's functions on each element, the same way for isobit's and the system's. A
 * function of one argument ignores the second, which both calling conventions allow. */
#include <isobit/core.h>

#define DEFINE_LOOP(name, real)                                                                    \
    ISOBIT_API void name(real (*function)(real, real), const real *a, const real *b, real(*y),     \
                         int64_t count, int64_t repeats);                                          \
    void name(real (*function)(real, real), const real *a, const real *b, real(*y), int64_t count, \
              int64_t repeats) {                                                                   \
        while (repeats--)                                                                          \
            for (int64_t i = 0; i < count; i++) y[i] = function(a[i], b[i]);                       \
    }

DEFINE_LOOP(repeat_libm_f32, float)
DEFINE_LOOP(repeat_libm_f64, double)
