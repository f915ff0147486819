/* The lists of backends and of formulas. */
#include "backends/formulas.h"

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

#define ENTRY(MEMBER, name, FORM, TYPES, count, sizes, ...)                                        \
    [ISOBIT_FORMULA_##MEMBER] = {#name, sizes, count, ISOBIT_FORM_##FORM},
const isobit_formula_entry isobit_formulas[] = {ISOBIT_ALL_FORMULAS(ENTRY)};
const int32_t isobit_formula_count = ISOBIT_COUNT(isobit_formulas) - 1;

/* The public enum is written out. With a case for each row, the compiler finds a member that has
 * no row or two. */
#pragma GCC diagnostic error "-Wswitch"
#define CASE(MEMBER, ...) case ISOBIT_FORMULA_##MEMBER:
__attribute__((unused)) static void match_rows(isobit_formula formula) {
    switch (formula) { ISOBIT_ALL_FORMULAS(CASE) break; }
}
