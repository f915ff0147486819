/* Kernels run with rounding to nearest, subnormals kept and traps off, whatever the caller has
 * set. Leaving restores the caller's mode and exception flags, so that the flags do not depend on
 * padding lanes or on which thread did the work. It returns the exceptions that it so took back.
 * Writing the register is slow, so both functions write only a change. */
#ifndef ISOBIT_RUNTIME_FLOAT_MODE_H
#define ISOBIT_RUNTIME_FLOAT_MODE_H

#include <fenv.h>
#include <stdint.h>

/* All but inexact. The FE_ constants are the bits of the CPU's register. */
#define ISOBIT_EXCEPTIONS ((uint32_t)(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW | FE_UNDERFLOW))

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

static inline int isobit_is_standard_mode(isobit_float_mode mode) {
    return (mode & ~ISOBIT_MXCSR_FLAGS) == ISOBIT_MXCSR_STANDARD;
}

static inline isobit_float_mode isobit_enter_float_mode(void) {
    uint32_t saved = isobit_read_mxcsr();
    if (!isobit_is_standard_mode(saved)) isobit_write_mxcsr(ISOBIT_MXCSR_STANDARD);
    return saved;
}

static inline uint32_t isobit_leave_float_mode(isobit_float_mode saved) {
    uint32_t now = isobit_read_mxcsr();
    if (now != saved) isobit_write_mxcsr(saved);
    return now & ~saved & ISOBIT_EXCEPTIONS;
}

/* For a thread of the library's own: the standard mode with no exception raised, to return to.
 * Inexact is, so that returning seldom needs a write. */
static inline isobit_float_mode isobit_reset_float_mode(void) {
    isobit_write_mxcsr(ISOBIT_MXCSR_STANDARD | FE_INEXACT);
    return ISOBIT_MXCSR_STANDARD | FE_INEXACT;
}

/* Sets flags, and never traps. */
static inline void isobit_raise_exceptions(uint32_t exceptions) {
    if (exceptions) isobit_write_mxcsr(isobit_read_mxcsr() | exceptions);
}

#elif defined(__aarch64__)

typedef struct isobit_float_mode {
    uint64_t control, flags;
} isobit_float_mode;

static inline int isobit_is_standard_mode(isobit_float_mode mode) { return !mode.control; }

static inline isobit_float_mode isobit_enter_float_mode(void) {
    isobit_float_mode saved;
    __asm__ volatile("mrs %0, fpcr" : "=r"(saved.control) : : "memory");
    __asm__ volatile("mrs %0, fpsr" : "=r"(saved.flags) : : "memory");
    if (saved.control) __asm__ volatile("msr fpcr, xzr" : : : "memory");
    return saved;
}

static inline uint32_t isobit_leave_float_mode(isobit_float_mode saved) {
    uint64_t flags;
    __asm__ volatile("mrs %0, fpsr" : "=r"(flags) : : "memory");
    if (flags != saved.flags) __asm__ volatile("msr fpsr, %0" : : "r"(saved.flags) : "memory");
    if (saved.control) __asm__ volatile("msr fpcr, %0" : : "r"(saved.control) : "memory");
    return (uint32_t)(flags & ~saved.flags) & ISOBIT_EXCEPTIONS;
}

static inline isobit_float_mode isobit_reset_float_mode(void) {
    isobit_float_mode standard = {0, FE_INEXACT};
    isobit_enter_float_mode();
    isobit_leave_float_mode(standard);
    return standard;
}

static inline void isobit_raise_exceptions(uint32_t exceptions) {
    if (!exceptions) return;
    uint64_t flags;
    __asm__ volatile("mrs %0, fpsr" : "=r"(flags) : : "memory");
    __asm__ volatile("msr fpsr, %0" : : "r"(flags | exceptions) : "memory");
}

#else

typedef fenv_t isobit_float_mode;

/* It cannot tell. */
static inline int isobit_is_standard_mode(isobit_float_mode mode) { return (void)mode, 0; }

static inline isobit_float_mode isobit_enter_float_mode(void) {
    fenv_t saved;
    fegetenv(&saved);
    fesetenv(FE_DFL_ENV);
    return saved;
}

static inline uint32_t isobit_leave_float_mode(isobit_float_mode saved) {
    uint32_t raised = (uint32_t)fetestexcept(ISOBIT_EXCEPTIONS);
    fesetenv(&saved);
    return raised;
}

static inline isobit_float_mode isobit_reset_float_mode(void) {
    fesetenv(FE_DFL_ENV);
    return isobit_enter_float_mode();
}

static inline void isobit_raise_exceptions(uint32_t exceptions) { feraiseexcept((int)exceptions); }

#endif

#endif
