/* The complex functions. glibc's call its real ones directly, where no library can step in. */
#include <errno.h>

#include "dropin/libm/libm.h"
#include "runtime/float_mode.h"

typedef double _Complex complex_f64;
typedef float _Complex complex_f32;

static void compute(isobit_rounded_function function, isobit_precision precision, const void *a,
                    const void *b, void *y) {
    uint32_t raised = 0;
    isobit_float_mode mode = isobit_enter_float_mode();
    isobit_complex_function(isobit_libm_scalars, function, precision, a, b, y, &raised);
    isobit_leave_float_mode(mode);
    if (!raised) return;
    int kept = errno; /* which glibc's leave alone */
    isobit_signal(raised, false);
    errno = kept;
}

#define ADDRESS_1(w) NULL
#define ADDRESS_2(w) &(w)

#define DEFINE_TYPE(suffix, PRECISION, MEMBER, name, count)                                        \
    static complex_##suffix c##name##_##suffix(                                                    \
        ARGUMENTS_##count(complex_##suffix z, complex_##suffix w)) {                               \
        complex_##suffix y = 0;                                                                    \
        compute(ISOBIT_ROUNDED_##MEMBER, PRECISION, &z, ADDRESS_##count(w), &y);                   \
        return y;                                                                                  \
    }

#define DEFINE(MEMBER, name, count)                                                                \
    DEFINE_TYPE(f64, ISOBIT_C128, MEMBER, name, count)                                             \
    DEFINE_TYPE(f32, ISOBIT_C64, MEMBER, name, count)                                              \
    EXPORT_BOTH(c##name, c##name##_f64, c##name##_f32)
ISOBIT_COMPLEX_FUNCTIONS(DEFINE)
EXPORT(__clog10, clog10_f64)
EXPORT(__clog10f, clog10_f32)

/* This library's own, by the names that real.c exports. */
double hypot(double x, double y), atan2(double y, double x);
float hypotf(float x, float y), atan2f(float y, float x);

static double cabs_f64(complex_f64 z) { return hypot(__real__ z, __imag__ z); }
static float cabs_f32(complex_f32 z) { return hypotf(__real__ z, __imag__ z); }
static double carg_f64(complex_f64 z) { return atan2(__imag__ z, __real__ z); }
static float carg_f32(complex_f32 z) { return atan2f(__imag__ z, __real__ z); }
EXPORT_BOTH(cabs, cabs_f64, cabs_f32)
EXPORT_BOTH(carg, carg_f64, carg_f32)
