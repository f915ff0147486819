/* Reads a panel of F32, F16 or BF16. */
#ifndef ISOBIT_SIMD_LINEAR_FLOATS_H
#define ISOBIT_SIMD_LINEAR_FLOATS_H

#include "backends/simd/linear/steps.h"

INLINE int64_t size_of(isobit_kind kind) { return kind == ISOBIT_KIND_F32 ? 4 : 2; }

INLINE vec load_weights(isobit_kind kind, const uint8_t *panel, int64_t index) {
    const uint8_t *p = panel + index * size_of(kind);
    if (kind == ISOBIT_KIND_F32) return (vec)vload_words(p);
    return kind == ISOBIT_KIND_F16 ? vload_f16(p) : vload_bf16(p);
}

#endif
