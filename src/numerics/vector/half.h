/* LANES values of f16 or bf16, widened as they are loaded and rounded as they are stored. */
#ifndef ISOBIT_NUMERICS_VECTOR_HALF_H
#define ISOBIT_NUMERICS_VECTOR_HALF_H

#include "numerics/half.h"
#include "numerics/vector/vector.h"

typedef float lanes_f32 __attribute__((vector_size(4 * LANES)));
typedef uint32_t lanes_u32 __attribute__((vector_size(4 * LANES)));
typedef uint16_t lanes_u16 __attribute__((vector_size(2 * LANES), aligned(1), may_alias));

/* GCC splits a whole vector's conversion in two, so those are spelled as instructions. */
#if ISOBIT_REAL_BITS == 64
INLINE lanes_u32 vload_u16(const void *p) {
    return __builtin_convertvector(*(const lanes_u16 *)p, lanes_u32);
}
#elif defined(__AVX512F__)
INLINE lanes_u32 vload_u16(const void *p) {
    return (lanes_u32)_mm512_cvtepu16_epi32(_mm256_loadu_si256(p));
}
INLINE vec vload_f16(const void *p) { return _mm512_cvtph_ps(_mm256_loadu_si256(p)); }
#elif defined(__AVX2__)
INLINE lanes_u32 vload_u16(const void *p) {
    return (lanes_u32)_mm256_cvtepu16_epi32(_mm_loadu_si128(p));
}
INLINE vec vload_f16(const void *p) { return _mm256_cvtph_ps(_mm_loadu_si128(p)); }
#else
INLINE lanes_u32 vload_u16(const void *p) { return (lanes_u32)vmovl_u16((uint16x4_t)vld1_u8(p)); }
INLINE vec vload_f16(const void *p) { return vcvt_f32_f16((float16x4_t)vld1_u8(p)); }
#endif

INLINE vec vload_bf16(const void *p) {
    return __builtin_convertvector((lanes_f32)BF16_TO_F32_BITS(vload_u16(p)), vec);
}

/* Through f32. A NaN must have no payload, as is so of any that a CPU makes. */
INLINE void vstore_bf16(void *p, vec v) {
    lanes_u32 bits = (lanes_u32) __builtin_convertvector(v, lanes_f32);
    *(lanes_u16 *)p = __builtin_convertvector(F32_TO_BF16_BITS(bits), lanes_u16);
}

#endif
