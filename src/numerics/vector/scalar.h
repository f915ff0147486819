/* The operations that functions.h is written with, for one number at a time. The vector layer has
 * the same names, so the reference and the kernels compile the same text. */
#ifndef ISOBIT_NUMERICS_VECTOR_SCALAR_H
#define ISOBIT_NUMERICS_VECTOR_SCALAR_H

#include <stdbool.h>
#include <string.h>

#include "numerics/real.h"
#include "numerics/unroll.h"

#define LANES 1
#define LANE(v, i) (v)

typedef real vec;
typedef real_bits vraw;
typedef int vmask;

INLINE vec vload(const real *p) { return *p; }
INLINE void vstore(real *p, vec v) { *p = v; }
INLINE vec vload_part(const real *p, int64_t count) { return (void)count, *p; }
INLINE void vstore_part(real *p, vec v, int64_t count) { (void)count, *p = v; }

INLINE vraw raw_of(vec v) {
    vraw raw = 0;
    memcpy(&raw, &v, sizeof raw);
    return raw;
}

INLINE vec real_of(vraw raw) {
    vec v = 0;
    memcpy(&v, &raw, sizeof v);
    return v;
}

INLINE vec vsplat(real x) { return x; }
INLINE vec vzero(void) { return 0; }
INLINE vec vfma(vec a, vec b, vec c) { return real_fma(a, b, c); }
INLINE vec vlesser(vec a, vec b) { return a < b ? a : b; }
INLINE vec vgreater(vec a, vec b) { return a > b ? a : b; }
INLINE vec vsqrt(vec v) { return real_sqrt(v); }
INLINE vec vabs(vec v) { return real_of(raw_of(v) << 1 >> 1); }
INLINE vec vcanonical(vec v) { return real_canonical(v); }
INLINE vec vselect(vmask where, vec chosen, vec otherwise) { return where ? chosen : otherwise; }
INLINE bool vall(vmask where) { return where; }

#endif
