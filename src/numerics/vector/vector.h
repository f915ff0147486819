/* A thin vector layer, for files that the build compiles once per instruction set and precision.
 * ISOBIT_VECTOR names the instruction set, whose header provides:
 *
 *   - vec, LANES, REGISTERS: a vector of `real`, its length, and how many the CPU holds
 *   - vload, vstore: at any alignment
 *   - vload_part, vstore_part: the first 1 to LANES elements and no others; the rest load as 0
 *   - vsplat, vzero, vsqrt
 *   - vlesser, vgreater: a < b ? a : b, and a > b ? a : b
 *   - vfma, scalar_fma: a * b + c; two roundings on AVX, which is why that one is envelope
 *   - vcanonical: replaces each NaN by REAL_NAN
 *   - vload_chunks(from, at): 16-byte chunk i, of CHUNK elements, comes from from[i] + at
 *   - vspread_chunks(v, out): out[c] fills each chunk with its element c
 *   - vtranspose_chunks(v): transposes each CHUNK x CHUNK square across v[0..CHUNK)
 *   - veven, vodd: every second lane of a, and then of b
 *   - vzip_low, vzip_high: the lanes of a and b in turn, from their first or second halves
 *   - vswap_pairs: exchanges each even lane with the next
 *
 * Add and multiply with the operators. */
#ifndef ISOBIT_NUMERICS_VECTOR_H
#define ISOBIT_NUMERICS_VECTOR_H

#include <stdint.h>

#include "numerics/real.h"
#include "numerics/unroll.h"

#ifdef __clang__ /* the unaligned intrinsics are declared with pointers to aligned types */
#pragma clang diagnostic ignored "-Wunknown-warning-option"
#pragma clang diagnostic ignored "-Walign-mismatch"
#endif

/* Moves a pointer on, and hides where it came from. Otherwise a compiler gives each address derived
 * from it in a loop a register of its own, and runs out. */
#define ADVANCE(pointer, count) __asm__("" : "=r"(pointer) : "0"((pointer) + (count)))

/* Fixes a step of a sum in its place, which keeps a compiler from reordering the sums of a tile
 * into more registers than there are. */
#if ISOBIT_IS_SCALAR
#define PIN(v) (void)(v)
#elif defined(__aarch64__)
#define PIN(v) __asm__ volatile("" : "+w"(v))
#else
#define PIN(v) __asm__ volatile("" : "+v"(v))
#endif

#define CHUNK (128 / ISOBIT_REAL_BITS)
#define CHUNKS (LANES / CHUNK)
#define LINE (512 / ISOBIT_REAL_BITS) /* elements in a cache line */

#if ISOBIT_IS_SCALAR
#include "numerics/vector/portable.h"
#elif defined(__AVX512F__)
#include "numerics/vector/avx512.h"
#elif defined(__AVX__)
#include "numerics/vector/avx.h"
#elif defined(__aarch64__)
#include "numerics/vector/neon.h"
#endif

#define VECTOR_IS_LINE (sizeof(vec) == LINE * sizeof(real)) /* as with AVX-512 alone */

/* Reads LANES rows of CHUNK elements as CHUNK vectors: lane i of columns[c] is p[i * stride + c].
 */
INLINE void vload_transposed(const real *p, int64_t stride, vec columns[CHUNK]) {
    const real *from[CHUNKS];
    UNROLL(h, CHUNKS) {
        from[h] = p + h * CHUNK * stride;
    }
    UNROLL(c, CHUNK) {
        columns[c] = vload_chunks(from, c * stride);
    }
    vtranspose_chunks(columns);
}

/* The same for rows that lie anywhere, from their element `at` on. */
INLINE void vload_columns(const real *const rows[LANES], int64_t at, vec columns[CHUNK]) {
    UNROLL(c, CHUNK) {
        const real *from[CHUNKS];
        UNROLL(h, CHUNKS) {
            from[h] = rows[h * CHUNK + c];
        }
        columns[c] = vload_chunks(from, at);
    }
    vtranspose_chunks(columns);
}

INLINE vec vload_column(const real *const rows[LANES], int64_t at) {
    vec column = vzero();
    UNROLL(i, LANES) {
        column[i] = rows[i][at];
    }
    return column;
}

INLINE vec vlane_numbers(void) {
    vec numbers = vzero();
    UNROLL(i, LANES) {
        numbers[i] = (real)i;
    }
    return numbers;
}

/* What comparing two vectors with an operator gives: all bits of a lane set, or none. */
typedef __typeof__(vzero() < vsplat(1)) vmask;

INLINE vec vabs(vec v) { return (vec)((vmask)v & ~(vmask)vsplat((real)-0.0)); }

INLINE vec vselect(vmask where, vec chosen, vec otherwise) {
    return (vec)((where & (vmask)chosen) | (~where & (vmask)otherwise));
}

INLINE vec vgather(const real *p, int64_t stride) {
    real lanes[LANES];
    for (int i = 0; i < LANES; i++) lanes[i] = p[i * stride];
    return vload(lanes);
}

#endif
