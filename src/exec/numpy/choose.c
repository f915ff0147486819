#include <isobit/isobit.h>
#include <stdatomic.h>

#include "exec/numpy/kernels.h"

/* X(member, name), from the worst to the best. */
#if ISOBIT_WITH_SIMD && defined(__x86_64__)
#define ISAS(X) X(SCALAR, scalar) X(AVX2, avx2) X(AVX512, avx512)
#elif ISOBIT_WITH_SIMD && defined(__aarch64__)
#define ISAS(X) X(SCALAR, scalar) X(NEON, neon)
#else
#define ISAS(X) X(SCALAR, scalar)
#endif

#define DECLARE(ISA, isa)                                                                          \
    ISOBIT_DECLARE_VARIANTS(const numpy_kernels, numpy_kernels, isa, ISOBIT_REAL_TYPES)
#define ROW(ISA, isa) {ISOBIT_ISA_##ISA, ISOBIT_VARIANTS(numpy_kernels, isa, ISOBIT_REAL_TYPES)},

ISAS(DECLARE)

typedef struct row {
    isobit_isa isa;
    const numpy_kernels *by_type[ISOBIT_TYPE_SLOTS];
} row;

static const row rows[] = {ISAS(ROW)};

/* The best that the CPU has, within the cap of ISOBIT_ISA. */
static const row *choose(void) {
    isobit_hardware hardware = {.struct_size = sizeof hardware};
    isobit_settings settings = {.struct_size = sizeof settings};
    isobit_get_hardware(&hardware);
    isobit_get_settings(&settings);
    const row *best = rows, *last = rows + sizeof rows / sizeof *rows - 1;
    if (settings.isa == ISOBIT_ISA_AVX) return best;
    while (best != last && best->isa != settings.isa && hardware.isas >> best[1].isa & 1) best++;
    return best;
}

const numpy_kernels *numpy_kernels_for(isobit_precision type) {
    static _Atomic(const row *) chosen;
    if (!chosen) chosen = choose();
    return chosen->by_type[type];
}
