/* The inner loops that linalg/ldl/ldl.h declares. */
#include "linalg/ldl/ldl.h"
#include "linalg/vectors.h"
#include "numerics/vector/elements.h"

element VARIANT(isobit_mirrored_product)(bool hermitian, int64_t n, const element *x,
                                         const element *y) {
    if (PARTS == 1 || hermitian) return VARIANT(isobit_inner_product)(n, x, y);
    line_sum sum = {0};
    for (int64_t line = 0; line < n; line += PER_LINE) {
        UNROLL(v, LINE_VECTORS) {
            const int64_t i = line + v * PER_VECTOR;
            add_to_line(&sum, v, vload_elements(x + i, n - i), vload_elements(y + i, n - i));
        }
    }
    return end_line_sum(&sum, false);
}

/* A complex divisor is brought near 1 first, so that its reciprocal is in range. */
void VARIANT(isobit_find_multipliers)(int64_t n, const element *x, const element *y, element factor,
                                      element scale, element divisor, element *quotients) {
    const bool is_real = imaginary_part(divisor) == 0;
    const real largest =
        real_greater(real_abs(real_part(divisor)), real_abs(imaginary_part(divisor)));
    const real shift = is_real ? 1 : normalizing_scale(largest);
    const multiplier by_reciprocal = vmultiplier(is_real ? 1 : over(1, times_real(divisor, shift)));
    const multiplier by_factor = vmultiplier(factor), by_scale = vmultiplier(scale);
    for (int64_t i = 0; i < n; i += PER_VECTOR) {
        vec v = vload_elements(x + i, n - i);
        if (y) v = vtimes(by_scale, vadd_product(-vload_elements(y + i, n - i), by_factor, v));
        if (is_real)
            v /= vsplat(real_part(divisor));
        else
            v = vtimes(by_reciprocal, v * vsplat(shift));
        vstore_elements(quotients + i, v, n - i);
    }
}
