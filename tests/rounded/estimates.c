/* What the fast paths estimate, before any rounding, and the errors that they claim. */
#if ISOBIT_IS_SCALAR
#define ONE_LANE
#endif

#include "numerics/variant.h"
#include "probe.h"
#include "rounded/fast/fast.h"

/* The exact result is 2^power (high + low, within `error`), if `valid` is 1. */
typedef struct claim {
    double high, low, error, power, valid;
} claim;

static estimate widened(single it) {
    return within_relative((pair){it.value, N(0)}, SINGLE_ERROR, N(1), it.valid);
}

static estimate estimate_of(isobit_rounded_function function, bool is_single, vec x, vec y) {
#define ESTIMATE(MEMBER, name, count)                                                              \
    case ISOBIT_ROUNDED_##MEMBER:                                                                  \
        return is_single ? widened(single_##name(ARGUMENTS_##count(x, y)))                         \
                         : estimate_##name(ARGUMENTS_##count(x, y));
    switch (function) { ISOBIT_ROUNDED_FUNCTIONS(ESTIMATE) }
    return (estimate){0};
}

/* For whole vectors. */
PROBE(VARIANT(probe_estimates), isobit_rounded_function function, bool is_single, int64_t count,
      const double *x, const double *y, claim *claims) {
    for (int64_t i = 0; i < count; i += LANES) {
        estimate it = estimate_of(function, is_single, vload(x + i), vload(y + i));
        pair value = times_exactly(it.value, it.sign);
        for (int lane = 0; lane < LANES; lane++)
            claims[i + lane] =
                (claim){LANE(value.high, lane), LANE(value.low, lane), fabs(LANE(it.error, lane)),
                        (int32_t)(uint32_t)LANE(it.steps, lane) >> STEP_BITS,
                        mask_bits(it.valid) >> lane & 1};
    }
}
