/* The frequencies of rotary embedding: computed in f64, and rounded to f32 at the end. */
#include <isobit/attention.h>
#include <isobit/rounded.h>
#include <math.h>

#include "runtime/check.h"
#include "runtime/float_mode.h"

static isobit_status check_scale(const isobit_rotary_scale *it) {
    if (!(it->base > 0 && isfinite(it->base)))
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "the rotary base is %g, not positive", it->base);
    if (!(it->factor >= 0 && isfinite(it->factor)))
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "the rotary factor is %g", it->factor);
    if (it->original_context == 0 ||
        (it->original_context > 0 && it->low_turns >= 0 && it->low_turns <= it->high_turns))
        return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                       "Llama 3's scaling needs a positive context and 0 <= low <= high, but has "
                       "%g, %g and %g",
                       it->original_context, it->low_turns, it->high_turns);
}

static double frequency(const isobit_rotary_scale *it, double exponent) {
    double plain = isobit_rounded_f64(ISOBIT_ROUNDED_POW, it->base, -exponent);
    double divided = it->factor != 0 ? plain / it->factor : plain;
    double turns = it->original_context * plain / (2 * M_PI);
    if (it->original_context == 0 || turns <= it->low_turns) return divided;
    if (turns >= it->high_turns) return plain;
    double share = (turns - it->low_turns) / (it->high_turns - it->low_turns);
    return (1 - share) * divided + share * plain;
}

isobit_status isobit_rotary_frequencies(const isobit_rotary_scale *scale, int64_t pairs,
                                        float *frequencies) {
    isobit_rotary_scale it;
    isobit_status status = isobit_import_struct(&it, sizeof it, scale);
    if (!status) status = isobit_check_size("pairs", pairs);
    if (status) return status;
    isobit_extent output = {"frequencies", frequencies, pairs * (int64_t)sizeof(float)};
    isobit_float_mode mode = isobit_enter_float_mode();
    status = isobit_check_extents(&output, 1, 1, NULL);
    if (!status) status = check_scale(&it);
    for (int64_t i = 0; !status && i < pairs; i++)
        frequencies[i] = (float)frequency(&it, (double)i / (double)pairs);
    isobit_leave_float_mode(mode);
    return status;
}
