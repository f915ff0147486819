/* The way for small calls. Entering the library costs more than they do, so the drop-in has its own
 * copy of the kernels, and runs them on the calling thread. The bits are the library's. */
#ifndef ISOBIT_DROPIN_DIRECT_H
#define ISOBIT_DROPIN_DIRECT_H

#include <stdatomic.h>

#include "dropin/dropin.h"
#include "linalg/vector/shapes.h"
#include "numerics/unroll.h"
#include "numerics/variant.h"

typedef struct direct_kernels {
    /* x^T y and x^H y, of one run of terms or one group of adjacent ones. */
    vector_operation_fn *dot[2];
    /* In a real type, of one run of adjacent terms. */
    float (*adjacent_dot_f32)(int64_t n, const void *x, const void *y);
    double (*adjacent_dot_f64)(int64_t n, const void *x, const void *y);
    /* False, with nothing done, for a product that the library does better. */
    bool (*multiply)(const isobit_gemm_args *args);
    vector_operations vector;
    /* For up to ONE_PIECE_ORDER rows and columns. */
    void (*matrix_vector)(const isobit_matrix_vector_args *args);
    /* Stores the whole of A, with no gaps. */
    void (*fill_in)(const isobit_symmetric_multiply_args *args, void *whole);
    /* For valid calls whose `info` is 0. False, with nothing done, for all but the smallest. */
    bool (*lu)(const isobit_lu_args *args, bool factoring);
    bool (*cholesky)(const isobit_cholesky_args *args, bool factoring);
    bool (*triangular)(const isobit_triangular_args *args, bool solving);
    bool (*invert)(const isobit_invert_args *args);
    bool (*qr)(const isobit_matrix *a, void *tau, bool factoring);
} direct_kernels;

typedef void find_direct_kernels_fn(direct_kernels *kernels);

#pragma GCC visibility push(hidden)

/* It points at zero while nobody watches calls or chooses their path, from the first call on. */
extern _Atomic(const int32_t *) blas_gate;
extern direct_kernels blas_direct[ISOBIT_TYPE_SLOTS]; /* set before the gate opens */
extern BLAS_THREAD_LOCAL int64_t blas_served;

/* Opens the gate, with the kernels that the thread's settings allow. */
void blas_open_gate(void);

/* In plain C, for when the library has no memory, whether or not the gate is open. */
direct_kernels blas_plain_kernels(isobit_precision precision);

#pragma GCC visibility pop

static inline bool is_gate_open(void) {
    const int32_t *gate = atomic_load_explicit(&blas_gate, memory_order_acquire);
    return __builtin_expect(!__atomic_load_n(gate, __ATOMIC_RELAXED), true);
}

/* Whether a call may go this way. If so it is counted, and needs no blas_begin. */
static inline bool goes_directly(void) {
    if (!is_gate_open()) return false;
    blas_served++;
    return true;
}

/* The same for a kernel that may decline, which this runs. */
#define IS_DONE_DIRECTLY(caller, kernel, ...)                                                      \
    (is_gate_open() && blas_direct[(caller)->precision].kernel(__VA_ARGS__) && ++blas_served)

#endif
