/* Vectors whose complex elements come from different rows, columns, runs or members. */
#ifndef ISOBIT_SIMD_GEMM_COMPLEX_LANES_H
#define ISOBIT_SIMD_GEMM_COMPLEX_LANES_H

#include "numerics/vector/elements.h"

#define PER_CHUNK (CHUNK / PARTS)

/* Where each element of a vector lies, from a common base. */
typedef struct lane_offsets {
    int64_t at[PER_VECTOR];
} lane_offsets;

/* The lanes from `count` on repeat the first. */
INLINE lane_offsets spread_lanes(int64_t stride, int64_t count) {
    lane_offsets lanes;
    UNROLL(i, PER_VECTOR) lanes.at[i] = i < count ? i * stride : 0;
    return lanes;
}

/* Every `step`th lane's 16 bytes, from lane `first` on. */
INLINE vec load_lane_chunks(const element *base, const lane_offsets *lanes, int first, int step) {
    const real *from[CHUNKS];
    UNROLL(h, CHUNKS) from[h] = (const real *)(base + lanes->at[first + h * step]);
    return vload_chunks(from, 0);
}

#if CHUNK == 2
INLINE vec load_across(const element *base, const lane_offsets *lanes) {
    return load_lane_chunks(base, lanes, 0, 1);
}

/* terms[l] = load_across(base + l), for 16 bytes' worth. */
INLINE void load_chunk_across(const element *base, const lane_offsets *lanes, vec *terms) {
    terms[0] = load_across(base, lanes);
}
#else
INLINE vec load_across(const element *base, const lane_offsets *lanes) {
    typedef double __attribute__((aligned(1), may_alias)) both_parts;
    double __attribute__((vector_size(sizeof(vec)))) elements = {0};
    UNROLL(i, PER_VECTOR) elements[i] = *(const both_parts *)(base + lanes->at[i]);
    return (vec)elements;
}

INLINE void load_chunk_across(const element *base, const lane_offsets *lanes, vec *terms) {
    vec even = load_lane_chunks(base, lanes, 0, 2), odd = load_lane_chunks(base, lanes, 1, 2);
#ifdef __aarch64__
    terms[0] = vcombine_f32(vget_low_f32(even), vget_low_f32(odd));
    terms[1] = vcombine_f32(vget_high_f32(even), vget_high_f32(odd));
#else
    terms[0] = X86(shuffle)(even, odd, 0x44);
    terms[1] = X86(shuffle)(even, odd, 0xEE);
#endif
}
#endif

/* The same for a cache line's worth. */
INLINE void load_line_across(const element *base, const lane_offsets *lanes, vec terms[PER_LINE]) {
    UNROLL_BY(l, PER_LINE, PER_CHUNK) load_chunk_across(base + l, lanes, terms + l);
}

#endif
