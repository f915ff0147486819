/* The full-width AVX2 tile's inner loop. It needs 15 of the 16 registers, and from unrolled C, GCC
 * adds a third more instructions in moves and reloads, which cost 5 to 20% of GEMM's speed. */
#ifndef ISOBIT_SIMD_GEMM_TILE_AVX2_H
#define ISOBIT_SIMD_GEMM_TILE_AVX2_H

#include "backends/simd/gemm/tile.h"

#if ISOBIT_REAL_BITS == 32
#define BROADCAST "vbroadcastss "
#define FMA "vfmadd231ps "
#else
#define BROADCAST "vbroadcastsd "
#define FMA "vfmadd231pd "
#endif

/* clang-format off */
#define ROW(r, address, factor)                                                                    \
    ".if %c[rows] > " #r "\n"                                                                      \
    BROADCAST "\\term * %c[a_step]" address ", %%" factor "\n"                                     \
    FMA "%%ymm12, %%" factor ", %[left" #r "]\n"                                                   \
    FMA "%%ymm13, %%" factor ", %[right" #r "]\n"                                                  \
    ".endif\n"
#define SUMS(r) [left##r] "+x"(sums[r][0]), [right##r] "+x"(sums[r][1])

/* Four times add_term, for a packed B. A macro, since `rows` and `a_step` must be literals. */
#define ADD_FOUR_TERMS(ROWS, A_STEP, sums, at)                                                     \
    __asm__(".irp term, 0, 1, 2, 3\n"                                                              \
            "vmovups \\term * 64(%[b]), %%ymm12\n"                                                 \
            "vmovups \\term * 64 + 32(%[b]), %%ymm13\n"                                            \
            ROW(0, "(%[a])", "ymm14")                                                              \
            ROW(1, "(%[a], %[a_row])", "ymm15")                                                    \
            ROW(2, "(%[a], %[a_row], 2)", "ymm14")                                                 \
            ROW(3, "(%[a3])", "ymm15")                                                             \
            ROW(4, "(%[a3], %[a_row])", "ymm14")                                                   \
            ROW(5, "(%[a3], %[a_row], 2)", "ymm15")                                                \
            ".endr\n"                                                                              \
            : SUMS(0), SUMS(1), SUMS(2), SUMS(3), SUMS(4), SUMS(5)                                 \
            : [a] "r"((at).a), [a3] "r"((at).a3), [b] "r"((at).b),                                 \
              [a_row] "r"((at).a_row * sizeof(real)), [rows] "i"(ROWS),                            \
              [a_step] "i"((A_STEP) * sizeof(real))                                                \
            : "xmm12", "xmm13", "xmm14", "xmm15", "memory")
/* clang-format on */

#if !ISOBIT_IS_COMPLEX
/* For 4 to 6 rows and a packed B, with A's terms adjacent or packed. */
INLINE void add_four_terms(int rows, tile sums, term_cursor *at) {
    if (rows == 6 && at->a_step == 1)
        ADD_FOUR_TERMS(6, 1, sums, *at);
    else if (rows == 6)
        ADD_FOUR_TERMS(6, 6, sums, *at);
    else if (rows == 5 && at->a_step == 1)
        ADD_FOUR_TERMS(5, 1, sums, *at);
    else if (rows == 5)
        ADD_FOUR_TERMS(5, 5, sums, *at);
    else if (at->a_step == 1)
        ADD_FOUR_TERMS(4, 1, sums, *at);
    else
        ADD_FOUR_TERMS(4, 4, sums, *at);
    at->a += 4 * at->a_step, at->a3 += 4 * at->a_step, at->b += 4 * at->b_step;
}
#endif

#endif
