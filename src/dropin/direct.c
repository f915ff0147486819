#include "dropin/direct.h"

ISOBIT_DECLARE_VARIANTS(const direct_kernels, isobit_direct_kernels, scalar, ISOBIT_ALL_TYPES)
ISOBIT_DECLARE_VARIANTS(const direct_kernels, isobit_direct_kernels, avx2, ISOBIT_ALL_TYPES)
ISOBIT_DECLARE_VARIANTS(const direct_kernels, isobit_direct_kernels, avx512, ISOBIT_ALL_TYPES)
ISOBIT_DECLARE_VARIANTS(const direct_kernels, isobit_direct_kernels, neon, ISOBIT_ALL_TYPES)

static const int32_t shut = 1;

_Atomic(const int32_t *) blas_gate = &shut;
direct_kernels blas_direct[ISOBIT_TYPE_SLOTS];
atomic_bool blas_probes_mode;

const direct_kernels *blas_plain_kernels(isobit_precision precision) {
    const direct_kernels *by_type[] =
        ISOBIT_VARIANTS(isobit_direct_kernels, scalar, ISOBIT_ALL_TYPES);
    return by_type[precision];
}

static isobit_isa chosen_isa(void) {
    isobit_offer offer = {.struct_size = sizeof offer};
    for (int32_t position = 0; offer.verdict != ISOBIT_VERDICT_TAKES; position++)
        if (isobit_explain(ISOBIT_FORMULA_VECTOR, ISOBIT_F32, &(int64_t){1}, 1, position, &offer))
            return ISOBIT_ISA_SCALAR;
    return offer.isa;
}

#define COPY_KERNELS(TYPE, suffix, isa) blas_direct[TYPE] = isobit_direct_kernels_##isa##_##suffix;

void blas_open_gate(void) {
    const isobit_isa isa = chosen_isa();
    (void)isa;
    ISOBIT_ALL_TYPES(COPY_KERNELS, scalar)
#if ISOBIT_WITH_SIMD && defined(__x86_64__)
    if (isa == ISOBIT_ISA_AVX2) {
        ISOBIT_ALL_TYPES(COPY_KERNELS, avx2)
    } else if (isa == ISOBIT_ISA_AVX512) {
        ISOBIT_ALL_TYPES(COPY_KERNELS, avx512)
        __builtin_cpu_init();
        blas_probes_mode = __builtin_cpu_is("amd");
    }
#elif ISOBIT_WITH_SIMD && defined(__aarch64__)
    if (isa == ISOBIT_ISA_NEON) {
        ISOBIT_ALL_TYPES(COPY_KERNELS, neon)
    }
#endif
    blas_gate = isobit_overriding_threads();
}
