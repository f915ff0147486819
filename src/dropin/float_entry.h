/* A routine runs in the standard float mode, and unlike the library it leaves its flags raised. */
#ifndef ISOBIT_DROPIN_FLOAT_ENTRY_H
#define ISOBIT_DROPIN_FLOAT_ENTRY_H

#include <stdbool.h>

#include "runtime/float_mode.h"

/* Set on AMD's CPUs with AVX-512, where reading MXCSR takes twice as long as a tiny routine. */
extern bool blas_probes_mode __attribute__((visibility("hidden")));

#ifdef __x86_64__
/* Whether rounding is to nearest and subnormals are kept, by one instruction of AVX-512 that
 * signals nothing. It takes the nearest integer from the least subnormal, which must stay, and from
 * 3/4. */
static inline bool blas_probe_mode(void) {
    static const uint64_t probe[2] = {0x3F40000000000001}, expected = 0xBE80000000000001;
    uint64_t __attribute__((vector_size(16))) rests;
    __asm__ volatile("vreduceps $12, %1, %0" : "=x"(rests) : "m"(probe));
    return rests[0] == expected;
}
#endif

static inline bool blas_passes_mode_probe(void) {
#ifdef __x86_64__
    return __builtin_expect(
        __atomic_load_n(&blas_probes_mode, __ATOMIC_RELAXED) && blas_probe_mode(), true);
#else
    return false;
#endif
}

static inline void blas_leave_float_mode(isobit_float_mode saved) {
    if (!isobit_is_standard_mode(saved)) isobit_raise_exceptions(isobit_leave_float_mode(saved));
}

/* It may miss a standard mode, and it may overlook traps. */
static inline bool blas_is_in_standard_mode(void) {
    if (blas_passes_mode_probe()) return true;
#ifdef __x86_64__
    return isobit_is_standard_mode(isobit_read_mxcsr());
#else
    const isobit_float_mode mode = isobit_enter_float_mode();
    blas_leave_float_mode(mode);
    return isobit_is_standard_mode(mode);
#endif
}

#endif
