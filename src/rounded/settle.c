/* What the fast paths leave: special cases, results outside the normal range, and close calls. */
#define ONE_LANE

#include <errno.h>

#include "rounded/fast/fast.h"
#include "rounded/turns.h"
#include "runtime/float_mode.h"

/* Within HUGE_ANGLE_ERROR, and 2^-100 of its rest. The top word's share is at most 2^53. */
#define HUGE_ANGLE_ERROR 0x1p-134
static angle huge_angle(double x) {
    uint64_t words[3];
    fraction_of_turn(x, words, ISOBIT_COUNT(words));
    const int kept = 64 - HALF_TURN_BITS - 1; /* of the top word, for the rest */
    uint64_t steps = (words[2] + (UINT64_C(1) << (kept - 1))) >> kept;
    double top = (double)(int64_t)(words[2] - (steps << kept));
    pair rest = quick_sum(top, (double)(int64_t)(words[1] >> 11) * 0x1p-53);
    rest.low += (double)(int64_t)((words[1] << 53 >> 1) | words[0] >> 12) * 0x1p-116;
    return angle_at(steps, normal(times_exactly(pair_product(normal(rest), PAIR(PI)), 0x1p-63)));
}

static estimate estimate_of(isobit_rounded_function function, double x, double y) {
    if (fabs(x) >= LARGEST_ANGLE) {
        if (function == ISOBIT_ROUNDED_SIN)
            return sine_within(huge_angle(x), HUGE_ANGLE_ERROR, sign_of(x), true);
        if (function == ISOBIT_ROUNDED_COS)
            return cosine_within(huge_angle(x), HUGE_ANGLE_ERROR, true);
        if (function == ISOBIT_ROUNDED_TAN)
            return tangent_within(huge_angle(x), HUGE_ANGLE_ERROR, sign_of(x), true);
    }
#define ESTIMATE(MEMBER, name, count)                                                              \
    case ISOBIT_ROUNDED_##MEMBER: return estimate_##name(ARGUMENTS_##count(x, y));
    switch (function) { ISOBIT_ROUNDED_FUNCTIONS(ESTIMATE) }
    return (estimate){.valid = false};
}

/* To the precision that the type has at the result's size. Added to `shift`, a number is rounded at
 * the last place of that precision. */
static bool round_estimate(estimate it, const isobit_type *type, double *result) {
    pair value = exact_sum(it.value.high, it.value.low);
    if (!it.valid || fabs(value.high) < 0x1p-900) return false;
    int power = (int32_t)(uint32_t)it.steps >> STEP_BITS;
    int top = isobit_exponent_of(value.high) + power;
    int lowest = isobit_exponent_of(type->smallest_normal);
    int last_place = (top > lowest ? top : lowest) - type->significand_bits + 1;
    double size = top < lowest ? 0 : INFINITY;
    if (top >= last_place - 2 && top <= isobit_exponent_of(type->largest) + 1) {
        bool is_whole_double = last_place == top - 52;
        if (is_whole_double && top == lowest) return false; /* it may lie just below */
        double shift = is_whole_double ? 0 : isobit_power_of_two(last_place - power + 52);
        shift = copysign(shift, value.high);
        pair sum = quick_sum(shift, value.high);
        double low = sum.low + value.low, error = fabs(it.error) + fabs(shift) * 0x1p-103;
        double rounded = sum.high + (low + error);
        if (rounded != sum.high + (low - error)) return false;
        size = isobit_scaled(rounded - shift, power);
    }
    *result = copysign(size, value.high) * it.sign;
    return true;
}

/* Out of line, so that none of it moves past a change of the float mode. */
__attribute__((noinline)) static double settle(isobit_rounded_function function,
                                               isobit_precision precision, double x, double y,
                                               uint32_t *exceptions) {
    const isobit_type *type = isobit_type_of(precision);
    double result = 0;
    isobit_special special = isobit_special_case(function, x, y, &result);
    if (!special && !round_estimate(estimate_of(function, x, y), type, &result) &&
        !isobit_slow_128(function, precision, x, y, &result))
        (void)isobit_slow_384(function, precision, x, y, &result); /* in doubt, it is a tie */

    double size = fabs(result);
    if (isnan(result) && !isnan(x) && !isnan(y)) *exceptions |= ISOBIT_EXCEPTION_INVALID;
    if (size > type->largest && isfinite(x) && isfinite(y)) {
        if (special == ISOBIT_EXACT) *exceptions |= ISOBIT_EXCEPTION_DIVIDE_BY_ZERO;
        if (special != ISOBIT_EXACT) *exceptions |= ISOBIT_EXCEPTION_OVERFLOW;
        result = copysign(INFINITY, result);
    }
    if (size < type->smallest_normal && special != ISOBIT_EXACT)
        *exceptions |= ISOBIT_EXCEPTION_UNDERFLOW;
    return result;
}

void isobit_signal(uint32_t exceptions, bool result_is_zero) {
    volatile double zero = 0, huge = 0x1p1000, tiny = 0x1p-1000;
    if (exceptions & ISOBIT_EXCEPTION_UNDERFLOW) tiny = tiny * tiny;
    if (exceptions & ISOBIT_EXCEPTION_OVERFLOW) huge = huge * huge;
    if (exceptions & ISOBIT_EXCEPTION_DIVIDE_BY_ZERO) huge = 1 / zero;
    if (exceptions & ISOBIT_EXCEPTION_INVALID) huge = zero / zero;
    if (exceptions & ISOBIT_EXCEPTION_INVALID)
        errno = EDOM;
    else if (exceptions == ISOBIT_EXCEPTION_UNDERFLOW ? result_is_zero : exceptions != 0)
        errno = ERANGE;
}

/* The volatile copies keep the conversions inside the standard float mode. */
#define DEFINE_SETTLE(name, type, PRECISION)                                                       \
    type name(type x, type y, uint32_t *exceptions, isobit_rounded_function function) {            \
        if (exceptions) return (type)settle(function, PRECISION, x, y, exceptions);                \
        uint32_t raised = 0;                                                                       \
        volatile type first = x, second = y;                                                       \
        isobit_float_mode mode = isobit_enter_float_mode();                                        \
        volatile type result = (type)settle(function, PRECISION, first, second, &raised);          \
        isobit_leave_float_mode(mode);                                                             \
        if (raised) isobit_signal(raised, result == 0);                                            \
        if (isnan(result) && !raised) return isnan(x) ? x + x : y + y;                             \
        return result;                                                                             \
    }

DEFINE_SETTLE(isobit_settle_f64, double, ISOBIT_F64)
DEFINE_SETTLE(isobit_settle_f32, float, ISOBIT_F32)
