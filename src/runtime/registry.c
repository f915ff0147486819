#include "runtime/registry.h"

extern const isobit_backend_entry isobit_accelerate_backend, isobit_metal_backend,
    isobit_cublas_backend, isobit_cuda_backend, isobit_simd_backend, isobit_blas_backend,
    isobit_reference_backend, isobit_fused_backend, isobit_stablehlo_backend;

/* blas comes after simd, which is faster than OpenBLAS: docs/benchmarks.md. */
/* clang-format off */
const isobit_backend_entry *const isobit_backends[] = {
    &isobit_accelerate_backend,
    &isobit_metal_backend,
    &isobit_cublas_backend,
    &isobit_cuda_backend,
    &isobit_simd_backend,
    &isobit_blas_backend,
    &isobit_reference_backend,
    &isobit_fused_backend,
    &isobit_stablehlo_backend,
    NULL,
};
/* clang-format on */

static const isobit_formula_entry formulas[] = {
    [ISOBIT_FORMULA_GEMM] = {"gemm", "M N K", 3},
    [ISOBIT_FORMULA_LINEAR] = {"linear", "M N K", 3},
    [ISOBIT_FORMULA_EXP] = {"exp", "N", 1},
    [ISOBIT_FORMULA_LOG] = {"log", "N", 1},
    [ISOBIT_FORMULA_LOG1P] = {"log1p", "N", 1},
    [ISOBIT_FORMULA_EXPM1] = {"expm1", "N", 1},
    [ISOBIT_FORMULA_SQRT] = {"sqrt", "N", 1},
    [ISOBIT_FORMULA_TANH] = {"tanh", "N", 1},
    [ISOBIT_FORMULA_SIN] = {"sin", "N", 1},
    [ISOBIT_FORMULA_COS] = {"cos", "N", 1},
    [ISOBIT_FORMULA_ERF] = {"erf", "N", 1},
    [ISOBIT_FORMULA_POW] = {"pow", "N", 1},
    [ISOBIT_FORMULA_SUM] = {"sum", "OUTER LENGTH INNER", 3},
    [ISOBIT_FORMULA_MAX] = {"max", "OUTER LENGTH INNER", 3},
    [ISOBIT_FORMULA_LOGSUMEXP] = {"logsumexp", "OUTER LENGTH INNER", 3},
    [ISOBIT_FORMULA_SOFTMAX] = {"softmax", "OUTER LENGTH INNER", 3},
    [ISOBIT_FORMULA_WINDOW_PRODUCT] = {"window_product", "IMAGES OUTPUTS PIXELS TERMS", 4},
    [ISOBIT_FORMULA_WINDOW_REDUCE] = {"window_reduce", "PLANES PIXELS TAPS", 3},
    [ISOBIT_FORMULA_BATCH_NORM] = {"batch_norm", "IMAGES CHANNELS PIXELS", 3},
    [ISOBIT_FORMULA_GRAPH] = {"graph", "NODES", 1},
    [ISOBIT_FORMULA_DISTANCES] = {"distances", "N M D", 3},
    [ISOBIT_FORMULA_EDGES] = {"edges", "N D", 2},
    [ISOBIT_FORMULA_H0] = {"h0", "N D", 2},
    [ISOBIT_FORMULA_RIPS] = {"rips", "N DIM", 2},
    [ISOBIT_FORMULA_MAXWELL_TM] = {"maxwell_tm", "NX NY NT SHOTS", 4},
    [ISOBIT_FORMULA_MAXWELL_3D] = {"maxwell_3d", "NX NY NZ NT SHOTS", 5},
};
_Static_assert(ISOBIT_COUNT(formulas) <= 64, "a set of formulas is a uint64_t");

const isobit_backend_entry *isobit_find_backend(isobit_backend backend) {
    const isobit_backend_entry *const *entry = isobit_backends;
    while (*entry && (*entry)->id != backend) entry++;
    return *entry;
}

const isobit_formula_entry *isobit_find_formula(isobit_formula formula) {
    int index = (int)formula;
    return index >= 1 && index < ISOBIT_COUNT(formulas) ? &formulas[index] : NULL;
}
