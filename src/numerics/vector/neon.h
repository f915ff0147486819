#ifndef ISOBIT_NUMERICS_VECTOR_NEON_H
#define ISOBIT_NUMERICS_VECTOR_NEON_H

#include <arm_neon.h>

#define LANES CHUNK
#define REGISTERS 32

#if ISOBIT_REAL_BITS == 32
typedef float32x4_t vec;
#else
typedef float64x2_t vec;
#endif

INLINE vec vload(const real *p) { return TYPED(vld1q)(p); }
INLINE void vstore(real *p, vec v) { TYPED(vst1q)(p, v); }
INLINE vec vsplat(real x) { return TYPED(vdupq_n)(x); }
INLINE vec vsqrt(vec v) { return TYPED(vsqrtq)(v); }
INLINE vec vzero(void) { return vsplat(0); }
INLINE vec vlesser(vec a, vec b) { return TYPED(vbslq)(TYPED(vcltq)(a, b), a, b); }
INLINE vec vgreater(vec a, vec b) { return TYPED(vbslq)(TYPED(vcgtq)(a, b), a, b); }
INLINE vec vfma(vec a, vec b, vec c) { return TYPED(vfmaq)(c, b, a); }
INLINE real scalar_fma(real a, real b, real c) { return real_fma(a, b, c); }
INLINE vec vcanonical(vec v) { return TYPED(vbslq)(TYPED(vceqq)(v, v), v, vsplat(REAL_NAN)); }
INLINE vec veven(vec a, vec b) { return TYPED(vuzp1q)(a, b); }
INLINE vec vodd(vec a, vec b) { return TYPED(vuzp2q)(a, b); }
INLINE vec vzip_low(vec a, vec b) { return TYPED(vzip1q)(a, b); }
INLINE vec vzip_high(vec a, vec b) { return TYPED(vzip2q)(a, b); }

INLINE vec vswap_pairs(vec v) {
#if CHUNK == 4
    return vrev64q_f32(v);
#else
    return vextq_f64(v, v, 1);
#endif
}

INLINE vec vload_part(const real *p, int64_t count) {
    vec v = vzero();
    UNROLL(i, LANES) {
        if (i < count) v[i] = p[i];
    }
    return v;
}

INLINE void vstore_part(real *p, vec v, int64_t count) {
    UNROLL(i, LANES) {
        if (i < count) p[i] = v[i];
    }
}

INLINE vec vload_chunks(const real *const from[], int64_t at) { return vload(from[0] + at); }

INLINE void vspread_chunks(vec v, vec out[CHUNK]) {
    UNROLL(c, CHUNK) {
        out[c] = vsplat(v[c]);
    }
}

INLINE void vtranspose_chunks(vec v[CHUNK]) {
#if CHUNK == 4
    vec low02 = vzip1q_f32(v[0], v[2]), high02 = vzip2q_f32(v[0], v[2]);
    vec low13 = vzip1q_f32(v[1], v[3]), high13 = vzip2q_f32(v[1], v[3]);
    v[0] = vzip1q_f32(low02, low13);
    v[1] = vzip2q_f32(low02, low13);
    v[2] = vzip1q_f32(high02, high13);
    v[3] = vzip2q_f32(high02, high13);
#else
    vec low = vzip1q_f64(v[0], v[1]);
    v[1] = vzip2q_f64(v[0], v[1]);
    v[0] = low;
#endif
}

#endif
