/* A routine runs in the standard float mode, and unlike the library it leaves its flags raised. */
#ifndef ISOBIT_DROPIN_FLOAT_ENTRY_H
#define ISOBIT_DROPIN_FLOAT_ENTRY_H

#include <stdatomic.h>
#include <stdbool.h>

#include "runtime/float_mode.h"

/* Set on AMD's CPUs with AVX-512, where reading MXCSR takes twice as long as a tiny routine. */
extern atomic_bool blas_probes_mode __attribute__((visibility("hidden")));

/* True only if rounding is to nearest and subnormals are kept. It finds that out by arithmetic that
 * signals nothing: 3/4 and -3/4 must round away from zero, and a subnormal must survive a sum. */
static inline bool blas_passes_mode_probe(void) {
#ifdef __x86_64__
    if (!atomic_load_explicit(&blas_probes_mode, memory_order_relaxed)) return false;
    typedef uint64_t lanes __attribute__((vector_size(16)));
    const lanes quarters = {0xBF4000003F400000}, subnormal = {1};
    lanes rounded, sum;
    __asm__ volatile("vroundps $12, %1, %0" : "=x"(rounded) : "xm"(quarters));
    __asm__ volatile("vaddsd %{rn-sae%}, %1, %1, %0" : "=x"(sum) : "x"(subnormal));
    return (rounded + sum)[0] == 0xBF8000003F800000 + 2;
#else
    return false;
#endif
}

static inline void blas_leave_float_mode(isobit_float_mode saved) {
    if (!isobit_is_standard_mode(saved)) isobit_raise_exceptions(isobit_leave_float_mode(saved));
}

#endif
