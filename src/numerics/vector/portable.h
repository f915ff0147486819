/* 128-bit vectors in plain C, so that a kernel's text also compiles as its own reference. */
#ifndef ISOBIT_NUMERICS_VECTOR_PORTABLE_H
#define ISOBIT_NUMERICS_VECTOR_PORTABLE_H

#include <string.h>

#define LANES CHUNK
#define REGISTERS 16

typedef __typeof__((real)0 + 0) vec __attribute__((vector_size(16), aligned(16)));

/* A function that computes lane i of its result as `value`. Out of line, it compiles quickly. */
#define BY_LANES(name, parameters, value)                                                          \
    __attribute__((unused, noinline)) static vec name parameters {                                 \
        vec result = {0};                                                                          \
        for (int i = 0; i < LANES; i++) result[i] = (value);                                       \
        return result;                                                                             \
    }

BY_LANES(vload_part, (const real *p, int64_t count), i < count ? p[i] : 0)
BY_LANES(vsqrt, (vec v), real_sqrt(v[i]))
BY_LANES(vlesser, (vec a, vec b), a[i] < b[i] ? a[i] : b[i])
BY_LANES(vgreater, (vec a, vec b), a[i] > b[i] ? a[i] : b[i])
BY_LANES(vfma, (vec a, vec b, vec c), real_fma(a[i], b[i], c[i]))
BY_LANES(vcanonical, (vec v), real_canonical(v[i]))
BY_LANES(veven, (vec a, vec b), 2 * i < LANES ? a[2 * i] : b[2 * i - LANES])
BY_LANES(vodd, (vec a, vec b), 2 * i < LANES ? a[2 * i + 1] : b[2 * i + 1 - LANES])
BY_LANES(vzip_low, (vec a, vec b), i % 2 ? b[i / 2] : a[i / 2])
BY_LANES(vzip_high, (vec a, vec b), i % 2 ? b[(LANES + i) / 2] : a[(LANES + i) / 2])
BY_LANES(vswap_pairs, (vec v), v[i ^ 1])

INLINE vec vzero(void) { return (vec){0}; }
INLINE vec vsplat(real x) { return x - vzero(); }
INLINE real scalar_fma(real a, real b, real c) { return real_fma(a, b, c); }
INLINE void vstore(real *p, vec v) { memcpy(p, &v, sizeof v); }

INLINE vec vload(const real *p) {
    vec v;
    memcpy(&v, p, sizeof v);
    return v;
}

INLINE void vstore_part(real *p, vec v, int64_t count) { memcpy(p, &v, count * sizeof(real)); }
INLINE vec vload_chunks(const real *const from[], int64_t at) { return vload(from[0] + at); }

INLINE void vspread_chunks(vec v, vec out[CHUNK]) {
    for (int c = 0; c < CHUNK; c++) out[c] = vsplat(v[c]);
}

INLINE void vtranspose_chunks(vec v[CHUNK]) {
    vec rows[CHUNK];
    memcpy(rows, v, sizeof rows);
    for (int i = 0; i < CHUNK; i++)
        for (int j = 0; j < CHUNK; j++) v[i][j] = rows[j][i];
}

#endif
