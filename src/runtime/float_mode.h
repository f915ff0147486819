/* Kernels run with rounding to nearest, subnormals kept and traps off, whatever the caller has
 * set. Leaving restores the caller's mode and exception flags, so that the flags do not depend on
 * padding lanes or on which thread did the work. Writing the register is slow, so both functions
 * write only a change. */
#ifndef ISOBIT_RUNTIME_FLOAT_MODE_H
#define ISOBIT_RUNTIME_FLOAT_MODE_H

#include <stdint.h>

#if defined(__x86_64__)

typedef uint32_t isobit_float_mode;

#define ISOBIT_MXCSR_FLAGS 0x3FU
#define ISOBIT_MXCSR_STANDARD 0x1F80U /* traps masked, to nearest, no FTZ or DAZ */

static inline uint32_t isobit_read_mxcsr(void) {
    uint32_t value;
    __asm__ volatile("stmxcsr %0" : "=m"(value) : : "memory");
    return value;
}

static inline void isobit_write_mxcsr(uint32_t value) {
    __asm__ volatile("ldmxcsr %0" : : "m"(value) : "memory");
}

static inline isobit_float_mode isobit_enter_float_mode(void) {
    uint32_t saved = isobit_read_mxcsr();
    if ((saved & ~ISOBIT_MXCSR_FLAGS) != ISOBIT_MXCSR_STANDARD)
        isobit_write_mxcsr(ISOBIT_MXCSR_STANDARD);
    return saved;
}

static inline void isobit_leave_float_mode(isobit_float_mode saved) {
    if (isobit_read_mxcsr() != saved) isobit_write_mxcsr(saved);
}

#elif defined(__aarch64__)

typedef struct isobit_float_mode {
    uint64_t control, flags;
} isobit_float_mode;

/* An FPCR of zero is the standard mode. */
static inline isobit_float_mode isobit_enter_float_mode(void) {
    isobit_float_mode saved;
    __asm__ volatile("mrs %0, fpcr" : "=r"(saved.control) : : "memory");
    __asm__ volatile("mrs %0, fpsr" : "=r"(saved.flags) : : "memory");
    if (saved.control) __asm__ volatile("msr fpcr, xzr" : : : "memory");
    return saved;
}

static inline void isobit_leave_float_mode(isobit_float_mode saved) {
    uint64_t flags;
    __asm__ volatile("mrs %0, fpsr" : "=r"(flags) : : "memory");
    if (flags != saved.flags) __asm__ volatile("msr fpsr, %0" : : "r"(saved.flags) : "memory");
    if (saved.control) __asm__ volatile("msr fpcr, %0" : : "r"(saved.control) : "memory");
}

#else

#include <fenv.h>

typedef fenv_t isobit_float_mode;

static inline isobit_float_mode isobit_enter_float_mode(void) {
    fenv_t saved;
    fegetenv(&saved);
    fesetenv(FE_DFL_ENV);
    return saved;
}

static inline void isobit_leave_float_mode(isobit_float_mode saved) { fesetenv(&saved); }

#endif

#endif
