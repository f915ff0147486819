#include "maps/envelope.h"

#include <math.h>

#include "numerics/elements.h"
#include "runtime/float_mode.h"

enum { DEFINITION_ULPS = 2 }; /* the most that the definition itself is off by */

static double defined_value(isobit_map_call call, int64_t index) {
    int64_t size = isobit_element_size(call.precision);
    double y = 0;
    call.x = (const char *)call.x + index * call.x_step * size;
    if (call.exponent_step) call.exponent = (const char *)call.exponent + index * size;
    call.y = &y;
    ISOBIT_SCALAR_VARIANT(isobit_map_range, call.precision)(&call, 0, 1);
    return load_real(call.precision, &y, 0);
}

static bool is_near(isobit_precision precision, double got, double defined) {
    if (isnan(defined)) return isnan(got);
    if (!signbit(got) != !signbit(defined)) return false;
    if (isinf(defined) || isinf(got) || defined == 0) return got == defined;
    const isobit_type *type = isobit_type_of(precision);
    int exponent = 0;
    frexp(fmax(fmax(fabs(defined), fabs(got)), type->smallest_normal), &exponent);
    double ulp = ldexp(1, exponent - type->significand_bits);
    return fabs(got - defined) <= (ISOBIT_MAP_ENVELOPE_ULPS + DEFINITION_ULPS) * ulp;
}

bool isobit_map_within_envelope(const isobit_map_call *call) {
    for (int64_t i = 0; i < call->count; i++)
        if (!is_near(call->precision, load_real(call->precision, call->y, i),
                     defined_value(*call, i)))
            return false;
    return true;
}

/* The small and the large inputs are where fast math goes wrong. */
bool isobit_map_passes_self_check(isobit_kernel_fn *kernel, isobit_formula formula,
                                  isobit_precision precision) {
    static const double samples[][2] = {
        {0.0, 2},   {-0.0, 3},  {1e-5, 0.5}, {-3e-3, -3}, {0.3, 40.5}, {-0.7, 0.5},
        {1, 7},     {1.001, 9}, {-1.9, 5},   {2.7, -1.3}, {3.14, 60},  {-11.5, 2},
        {47.3, -9}, {-80.1, 4}, {355, 1.7},  {20011, 0},  {NAN, 1},    {INFINITY, -1}};
    enum { COUNT = ISOBIT_COUNT(samples) };
    double x[COUNT], exponents[COUNT], y[COUNT] = {0};
    isobit_float_mode mode = isobit_enter_float_mode();
    for (int i = 0; i < COUNT; i++) {
        store_real(precision, x, i, samples[i][0]);
        store_real(precision, exponents, i, samples[i][1]);
    }
    isobit_map_call call = {formula, precision, COUNT, x, exponents, 1, 1, y, NULL};
    isobit_context context = {.conditions = &isobit_this_thread()->conditions};
    bool passed = kernel(&call, &context) == ISOBIT_OK && isobit_map_within_envelope(&call);
    isobit_leave_float_mode(mode);
    return passed;
}
