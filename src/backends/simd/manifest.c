#include "backends/rows.h"
#include "backends/simd/kernels.h"

#define IS_COMPILED ISOBIT_WITH_SIMD

#define ON_EACH_ISA(MEMBER, name, FORM, TYPES, count, sizes, reference, simd)                      \
    VARIANT_ROW(MEMBER, TYPES, AVX512, avx512, IDENTICAL, HARDWARE, simd),                         \
        VARIANT_ROW(MEMBER, TYPES, AVX2, avx2, IDENTICAL, HARDWARE, simd),                         \
        VARIANT_ROW(MEMBER, TYPES, NEON, neon, IDENTICAL, EMULATED, simd),

/* For formulas that gain most from their algorithm. */
#define WITHOUT_VECTORS(MEMBER, simd)                                                              \
    VARIANT_ROW(MEMBER, ISOBIT_REAL_TYPES, SCALAR, scalar, IDENTICAL, HARDWARE, simd)

/* clang-format off */
static const isobit_kernel kernels[] = {
    ISOBIT_TUNED_FORMULAS(ON_EACH_ISA)
    VARIANT_ROW(GEMM, ISOBIT_REAL_TYPES, AVX, avx, ENVELOPE, HARDWARE, isobit_simd_gemm),
    WITHOUT_VECTORS(RIPS, isobit_simd_rips),
    WITHOUT_VECTORS(NEAREST, isobit_simd_nearest),
    WITHOUT_VECTORS(GREEDY, isobit_simd_greedy),
    WITHOUT_VECTORS(CUBICAL, isobit_simd_cubical),
    WITHOUT_VECTORS(BOTTLENECK, isobit_simd_matching),
    WITHOUT_VECTORS(WASSERSTEIN, isobit_simd_matching),
};
/* clang-format on */

const isobit_backend_entry isobit_simd_backend = {
    .id = ISOBIT_BACKEND_SIMD,
    .name = "simd",
    .summary = "threaded kernels for AVX-512, AVX2, AVX and NEON",
    .claim = "AVX-512 with VNNI is verified and timed on Intel Ice Lake and AMD Zen 5, and AVX2 on "
             "AMD Zen 3. AVX, NEON, and the quantized product without VNNI on AVX-512, are "
             "verified under "
             "emulation, and not timed.",
    .needs = "AVX2 with FMA, AVX-512 or NEON; or AVX, for envelope GEMM",
    .dispatch = ISOBIT_DISPATCH_OFFERED,
    .compiled = IS_COMPILED,
    .reads_strides = true,
    .kernels = kernels,
    .kernel_count = ISOBIT_COUNT(kernels),
};
