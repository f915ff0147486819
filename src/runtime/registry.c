#include "runtime/registry.h"

extern const isobit_backend_entry isobit_simd_backend, isobit_blas_backend,
    isobit_reference_backend;

const isobit_backend_entry *const isobit_backends[] = {
    &isobit_simd_backend,
    &isobit_blas_backend, /* after simd, which is faster than OpenBLAS: docs/benchmarks.md */
    &isobit_reference_backend,
    NULL,
};

static const isobit_formula_entry formulas[] = {
    [ISOBIT_FORMULA_GEMM] = {"gemm", "M N K", 3},
    [ISOBIT_FORMULA_MAXWELL_TM] = {"maxwell_tm", "NX NY NT SHOTS", 4},
    [ISOBIT_FORMULA_MAXWELL_3D] = {"maxwell_3d", "NX NY NZ NT SHOTS", 5},
};

const isobit_backend_entry *isobit_find_backend(isobit_backend backend) {
    const isobit_backend_entry *const *entry = isobit_backends;
    while (*entry && (*entry)->id != backend) entry++;
    return *entry;
}

const isobit_formula_entry *isobit_find_formula(isobit_formula formula) {
    int index = (int)formula;
    return index >= 1 && index < ISOBIT_COUNT(formulas) ? &formulas[index] : NULL;
}
