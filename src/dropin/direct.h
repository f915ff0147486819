/* The way for small calls. Entering the library costs more than they do, so the drop-in has its own
 * copy of the kernels, and runs them on the calling thread. The bits are the library's. */
#ifndef ISOBIT_DROPIN_DIRECT_H
#define ISOBIT_DROPIN_DIRECT_H

#include "dropin/dropin.h"
#include "numerics/unroll.h"
#include "numerics/variant.h"

/* For up to one run of terms, which is one chain. */
typedef void direct_dot_fn(int64_t n, isobit_vector x, isobit_vector y, void *result);

typedef struct direct_kernels {
    direct_dot_fn *dot[2]; /* x^T y, and x^H y */
    /* False, with nothing done, for a product that the library does better. */
    bool (*multiply)(const isobit_gemm_args *args);
    void (*vector)(const isobit_vector_args *args);
    /* For up to ONE_PIECE_ORDER rows and columns. */
    void (*matrix_vector)(const isobit_matrix_vector_args *args);
    /* For valid calls whose `info` is 0. False, with nothing done, for all but the smallest. */
    bool (*lu)(const isobit_lu_args *args, bool factoring);
    bool (*cholesky)(const isobit_cholesky_args *args, bool factoring);
    bool (*triangular)(const isobit_triangular_args *args, bool solving);
} direct_kernels;

#pragma GCC visibility push(hidden)

/* It points at zero while nobody watches calls or chooses their path, from the first call on. */
extern _Atomic(const int32_t *) blas_gate;
extern direct_kernels blas_direct[ISOBIT_TYPE_SLOTS]; /* set before the gate opens */
extern BLAS_THREAD_LOCAL int64_t blas_served;

/* Opens the gate, with the kernels that the thread's settings allow. */
void blas_open_gate(void);

/* In plain C, for when the library has no memory, whether or not the gate is open. */
const direct_kernels *blas_plain_kernels(isobit_precision precision);

#pragma GCC visibility pop

static inline bool is_gate_open(void) {
    const int32_t *gate = atomic_load_explicit(&blas_gate, memory_order_acquire);
    return __builtin_expect(!__atomic_load_n(gate, __ATOMIC_RELAXED), true);
}

/* Whether a call may go this way. If so it is counted, and needs no blas_begin. */
static inline bool goes_directly(void) { return is_gate_open() && ++blas_served; }

/* The same for a kernel that may decline, which this runs. */
#define IS_DONE_DIRECTLY(caller, kernel, ...)                                                      \
    (is_gate_open() && blas_direct[(caller)->precision].kernel(__VA_ARGS__) && ++blas_served)

#endif
