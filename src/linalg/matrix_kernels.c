/* The passes over a whole matrix or vector that linalg/matrix.h declares. */
#include <string.h>

#include "linalg/matrix.h"
#include "numerics/vector/bits.h"
#include "numerics/vector/elements.h"
#include "numerics/vector/transpose.h"

static void copy_transposed(matrix from, matrix to) {
#if ISOBIT_IS_COMPLEX
    enum { TILE = 16 };
    for (int64_t top = 0; top < to.rows; top += TILE)
        for (int64_t j = 0; j < to.columns; j++)
            for (int64_t i = top; i < isobit_min(top + TILE, to.rows); i++)
                memcpy(&AT(to, i, j), &AT(from, j, i), sizeof(element));
#else
    transpose_matrix(from.data, from.leading, from.columns, from.rows, to.data, to.leading);
#endif
}

void VARIANT(isobit_copy_matrix)(matrix from, isobit_reading reading, matrix to) {
    const bool conjugated = PARTS == 2 && (reading & ISOBIT_CONJUGATED);
    if (reading & ISOBIT_TRANSPOSED) {
        copy_transposed(from, to);
        if (!conjugated) return;
        from = to;
    }
    for (int64_t j = 0; j < to.columns; j++) {
        for (int64_t i = 0; i < to.rows; i += PER_VECTOR) {
            vec v = vload_elements(&AT(from, i, j), to.rows - i);
            vstore_elements(&AT(to, i, j), conjugated ? vconjugate(v) : v, to.rows - i);
        }
    }
}

INLINE int64_t first_row(isobit_part part, int64_t j) { return part == ISOBIT_PART_LOWER ? j : 0; }

INLINE int64_t end_row(matrix a, isobit_part part, int64_t j) {
    return part == ISOBIT_PART_UPPER ? isobit_min(j + 1, a.rows) : a.rows;
}

real VARIANT(isobit_largest_part)(matrix a, isobit_part part) {
    vec largest = vzero();
    vmask any_nan = vzero() != vzero(); /* NOLINT(misc-redundant-expression) */
    for (int64_t j = 0; j < a.columns; j++) {
        for (int64_t i = first_row(part, j), end = end_row(a, part, j); i < end; i += PER_VECTOR) {
            vec v = vabs(vload_elements(&AT(a, i, j), end - i));
            largest = vgreater(v, largest);
            any_nan |= v != v; /* NOLINT(misc-redundant-expression) */
        }
    }
    real result = 0;
    UNROLL(i, LANES) {
        result = real_greater(largest[i], result);
    }
    return lane_bits(any_nan) ? REAL_NAN : result;
}

void VARIANT(isobit_scale_matrix)(matrix a, isobit_part part, real factor) {
    for (int64_t j = 0; j < a.columns; j++)
        for (int64_t i = first_row(part, j), end = end_row(a, part, j); i < end; i += PER_VECTOR)
            vstore_elements(&AT(a, i, j), vsplat(factor) * vload_elements(&AT(a, i, j), end - i),
                            end - i);
}

/* The vectors have about unit length, so the squares neither overflow nor all vanish. */
INLINE vec sizes_at(const element *x, int64_t count) {
    vec v = vload_elements(x, count);
    if (PARTS == 1) return vabs(v);
    return v * v + vswap_pairs(v * v);
}

element VARIANT(isobit_fix_phase)(int64_t n, element *x) {
    vec sizes = vzero();
    for (int64_t i = 0; i < n; i += PER_VECTOR) sizes = vgreater(sizes_at(x + i, n - i), sizes);
    real largest = 0;
    UNROLL(i, LANES) {
        largest = real_greater(sizes[i], largest);
    }
    if (largest == 0) return 1;
    int64_t at = 0;
    uint32_t found = 0;
    while (!(found = lane_bits(sizes_at(x + at, n - at) == vsplat(largest)))) at += PER_VECTOR;
    at += __builtin_ctz(found) / PARTS;

    real size = modulus(x[at]);
    element factor = over_real(conjugate(x[at]), size);
    if (factor == 1) return factor;
    const multiplier by = vmultiplier(factor);
    for (int64_t i = 0; i < n; i += PER_VECTOR)
        vstore_elements(x + i, vtimes(by, vload_elements(x + i, n - i)), n - i);
    x[at] = size;
    return factor;
}
