/* An instruction set's kernel. It takes the table with the 8-bit dot product if the CPU has that.
 */
#include "backends/simd/kernels.h"
#include "backends/simd/linear/linear.h"
#include "numerics/real.h"

static const linear_variant *variant_for(const isobit_hardware *profile) {
    extern const linear_variant VARIANT(isobit_linear_variant);
#ifdef ISOBIT_WITH_BYTE_DOT
    extern const linear_variant VARIANT_FOR(isobit_linear_variant, ISOBIT_WITH_BYTE_DOT);
    if (profile->byte_dot) return &VARIANT_FOR(isobit_linear_variant, ISOBIT_WITH_BYTE_DOT);
#endif
    (void)profile;
    return &VARIANT(isobit_linear_variant);
}

isobit_status VARIANT(isobit_simd_linear)(const void *given, isobit_context *context) {
    const isobit_linear_call *call = given;
    if (call->k == 0 || (call->begin == call->end && !call->quantize_to)) /* no sums */
        return VARIANT_FOR(isobit_reference_linear, scalar)(call, context);
    return isobit_run_linear(call, variant_for(context->conditions->profile), context);
}
