/* What AVX and AVX-512 spell alike, through X86(name): the intrinsic for this width and precision.
 */
#ifndef ISOBIT_NUMERICS_VECTOR_X86_H
#define ISOBIT_NUMERICS_VECTOR_X86_H

INLINE vec vload(const real *p) { return X86(loadu)(p); }
INLINE void vstore(real *p, vec v) { X86(storeu)(p, v); }
INLINE vec vsplat(real x) { return X86(set1)(x); }
INLINE vec vsqrt(vec v) { return X86(sqrt)(v); }
INLINE vec vzero(void) { return X86(setzero)(); }
INLINE vec vlesser(vec a, vec b) { return X86(min)(a, b); }
INLINE vec vgreater(vec a, vec b) { return X86(max)(a, b); }

INLINE vec vswap_pairs(vec v) {
    return X86(permute)(v, CHUNK == 4 ? 0xB1 : 0x55 & ((1 << LANES) - 1));
}

#ifdef __FMA__
/* In the form that overwrites c. Left to choose, GCC rotates a tile's accumulators through the
 * registers, and pays for it in moves. A file without tiles defines ANY_FMA_FORM. */
INLINE vec vfma(vec a, vec b, vec c) {
#ifdef ANY_FMA_FORM
    c = X86(fmadd)(a, b, c);
#elif ISOBIT_REAL_BITS == 32
    __asm__("vfmadd231ps %2, %1, %0" : "+v"(c) : "v"(a), "v"(b));
#else
    __asm__("vfmadd231pd %2, %1, %0" : "+v"(c) : "v"(a), "v"(b));
#endif
    return c;
}
INLINE real scalar_fma(real a, real b, real c) { return real_fma(a, b, c); }
#else
INLINE vec vfma(vec a, vec b, vec c) { return a * b + c; }
INLINE real scalar_fma(real a, real b, real c) { return a * b + c; }
#endif

INLINE void vspread_chunks(vec v, vec out[CHUNK]) {
#if CHUNK == 4
    out[0] = X86(shuffle)(v, v, 0x00);
    out[1] = X86(shuffle)(v, v, 0x55);
    out[2] = X86(shuffle)(v, v, 0xAA);
    out[3] = X86(shuffle)(v, v, 0xFF);
#else
    out[0] = X86(unpacklo)(v, v);
    out[1] = X86(unpackhi)(v, v);
#endif
}

INLINE void vtranspose_chunks(vec v[CHUNK]) {
#if CHUNK == 4
    vec low01 = X86(shuffle)(v[0], v[1], 0x44), high01 = X86(shuffle)(v[0], v[1], 0xEE);
    vec low23 = X86(shuffle)(v[2], v[3], 0x44), high23 = X86(shuffle)(v[2], v[3], 0xEE);
    v[0] = X86(shuffle)(low01, low23, 0x88);
    v[1] = X86(shuffle)(low01, low23, 0xDD);
    v[2] = X86(shuffle)(high01, high23, 0x88);
    v[3] = X86(shuffle)(high01, high23, 0xDD);
#else
    vec low = X86(unpacklo)(v[0], v[1]);
    v[1] = X86(unpackhi)(v[0], v[1]);
    v[0] = low;
#endif
}

#endif
