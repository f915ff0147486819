#include "dropin/direct.h"

ISOBIT_DECLARE_VARIANTS(find_direct_kernels_fn, isobit_direct_kernels, scalar, ISOBIT_ALL_TYPES)
ISOBIT_DECLARE_VARIANTS(find_direct_kernels_fn, isobit_direct_kernels, avx2, ISOBIT_ALL_TYPES)
ISOBIT_DECLARE_VARIANTS(find_direct_kernels_fn, isobit_direct_kernels, avx512, ISOBIT_ALL_TYPES)
ISOBIT_DECLARE_VARIANTS(find_direct_kernels_fn, isobit_direct_kernels, neon, ISOBIT_ALL_TYPES)

static const int32_t shut = 1;

_Atomic(const int32_t *) blas_gate = &shut;
direct_kernels blas_direct[ISOBIT_TYPE_SLOTS];
bool blas_probes_mode;

direct_kernels blas_plain_kernels(isobit_precision precision) {
    find_direct_kernels_fn *const by_type[] =
        ISOBIT_VARIANTS(isobit_direct_kernels, scalar, ISOBIT_ALL_TYPES);
    direct_kernels kernels;
    by_type[precision](&kernels);
    return kernels;
}

static isobit_isa chosen_isa(void) {
    isobit_offer offer = {.struct_size = sizeof offer};
    for (int32_t position = 0; offer.verdict != ISOBIT_VERDICT_TAKES; position++)
        if (isobit_explain(ISOBIT_FORMULA_VECTOR, ISOBIT_F32, &(int64_t){1}, 1, position, &offer))
            return ISOBIT_ISA_SCALAR;
    return offer.isa;
}

#if ISOBIT_WITH_SIMD && defined(__x86_64__)
static bool probe_tells_modes(void) {
    /* Inputs flushed; rounding down, up and toward zero; results flushed. */
    static const uint32_t changes[] = {0, 0x40, 0x2000, 0x4000, 0x6000, 0x8000};
    const uint32_t saved = isobit_read_mxcsr();
    bool right = true;
    for (size_t i = 0; i < sizeof changes / sizeof *changes; i++) {
        isobit_write_mxcsr(ISOBIT_MXCSR_STANDARD | changes[i]);
        right &= blas_probe_mode() == !changes[i];
    }
    isobit_write_mxcsr(saved);
    return right;
}
#endif

#define FIND_KERNELS(TYPE, suffix, isa) isobit_direct_kernels_##isa##_##suffix(&blas_direct[TYPE]);

void blas_open_gate(void) {
    const isobit_isa isa = chosen_isa();
    (void)isa;
    ISOBIT_ALL_TYPES(FIND_KERNELS, scalar)
#if ISOBIT_WITH_SIMD && defined(__x86_64__)
    if (isa == ISOBIT_ISA_AVX2) {
        ISOBIT_ALL_TYPES(FIND_KERNELS, avx2)
    } else if (isa == ISOBIT_ISA_AVX512) {
        ISOBIT_ALL_TYPES(FIND_KERNELS, avx512)
        __builtin_cpu_init();
        __atomic_store_n(&blas_probes_mode, __builtin_cpu_is("amd") && probe_tells_modes(),
                         __ATOMIC_RELAXED);
    }
#elif ISOBIT_WITH_SIMD && defined(__aarch64__)
    if (isa == ISOBIT_ISA_NEON) {
        ISOBIT_ALL_TYPES(FIND_KERNELS, neon)
    }
#endif
    blas_gate = isobit_overriding_threads();
}
