/* The routines of levels 1 and 2 that are one isobit product. */
#include <string.h>

#include "dropin/arguments.h"
#include "dropin/direct.h"
#include "numerics/order.h"

/* clang-format off */
#define DOT_OPERANDS (INT, n), (IN, x), (INT, incx), (IN, y), (INT, incy)
#define DOT_ROUTINES(ROUTINE)                                                                      \
    ROUTINE(dotu, BOTH, ALL(sdot, ddot, cdotu, zdotu), ELEMENT, DOT_OPERANDS)                      \
    ROUTINE(dotc, BOTH, COMPLEX(cdotc, zdotc), ELEMENT, DOT_OPERANDS)                              \
    ROUTINE(dotu_sub, CBLAS, COMPLEX(cdotu_sub, zdotu_sub), VOID, DOT_OPERANDS, (OUT, sum))        \
    ROUTINE(dotc_sub, CBLAS, COMPLEX(cdotc_sub, zdotc_sub), VOID, DOT_OPERANDS, (OUT, sum))
#define GEMV_ROUTINE(ROUTINE)                                                                      \
    ROUTINE(gemv, BOTH, ALL(sgemv, dgemv, cgemv, zgemv), VOID,                                     \
            (ORDER, order), (TRANS, trans), (INT, m), (INT, n), (SCALAR, alpha), (IN, a),          \
            (INT, lda), (IN, x), (INT, incx), (SCALAR, beta), (OUT, y), (INT, incy))
/* clang-format on */

BLAS_EXPORT(GEMV_ROUTINE)

/* NumPy makes a call for each result of convolve and vecdot, so a dot product's symbol goes
 * straight to its kernel, with its arguments in registers. */
#undef BLAS_SHORTCUT
#define BLAS_SHORTCUT(stem, member, type, ...)                                                     \
    {                                                                                              \
        const blas_##stem##_args call = {BLAS_EACH(__VA_ARGS__)};                                  \
        if (takes_shortcut(call.n, call.incx, call.incy)) {                                        \
            SHORTCUT_##stem(member, type);                                                         \
        }                                                                                          \
    }
#define SHORTCUT_dotu(member, type)                                                                \
    if ((member) == ISOBIT_F32)                                                                    \
        return blas_direct[member].adjacent_dot_f32(call.n, call.x, call.y);                       \
    if ((member) == ISOBIT_F64)                                                                    \
        return (type)blas_direct[member].adjacent_dot_f64(call.n, call.x, call.y);                 \
    RETURN_DOT(member, type, false)
#define SHORTCUT_dotc(member, type) RETURN_DOT(member, type, true)
#define SHORTCUT_dotu_sub(member, type)                                                            \
    STORE_DOT(member, false, call.sum);                                                            \
    return
#define SHORTCUT_dotc_sub(member, type)                                                            \
    STORE_DOT(member, true, call.sum);                                                             \
    return
#define RETURN_DOT(member, type, conjugated)                                                       \
    type sum;                                                                                      \
    STORE_DOT(member, conjugated, &sum);                                                           \
    return sum
#define STORE_DOT(member, conjugated, sum)                                                         \
    blas_direct[member].dot[conjugated](call.n, (isobit_vector){(void *)call.x, 1},                \
                                        (isobit_vector){(void *)call.y, 1}, sum)

static inline bool is_one_run(int64_t n) { return (uint64_t)n - 1 < ISOBIT_RUN; }

INLINE bool takes_shortcut(int64_t n, int64_t incx, int64_t incy) {
    if (__builtin_expect(((incx - 1) | (incy - 1) | (int64_t)(((uint64_t)n - 1) / ISOBIT_RUN)) != 0,
                         0))
        return false;
    return blas_is_in_standard_mode() && goes_directly();
}

BLAS_EXPORT(DOT_ROUTINES)

__attribute__((noinline)) static void dot_in_library(const blas_caller *caller, int64_t n,
                                                     isobit_vector x, isobit_vector y,
                                                     bool conjugated, void *sum) {
    if (n <= 0) {
        memset(sum, 0, isobit_element_size(caller->precision));
        return;
    }
    blas_multiply(caller, &(isobit_gemm_args){.m = 1,
                                              .n = 1,
                                              .k = n,
                                              .alpha = 1,
                                              .a = blas_vector(caller, x.data, n, x.increment).data,
                                              .a_strides = {1, x.increment, 0},
                                              .b = blas_vector(caller, y.data, n, y.increment).data,
                                              .b_strides = {y.increment, 1, 0},
                                              .c = sum,
                                              .conjugate_a = conjugated});
}

#define DEFINE_DOT(stem, conjugated, sum)                                                          \
    void blas_##stem(const blas_caller *caller, blas_##stem##_args *call) {                        \
        const isobit_vector x = {(void *)call->x, call->incx}, y = {(void *)call->y, call->incy};  \
        if (is_one_run(call->n) && (x.increment | y.increment) >= 0 && goes_directly())            \
            blas_direct[caller->precision].dot[conjugated](call->n, x, y, call->sum);              \
        else                                                                                       \
            dot_in_library(caller, call->n, x, y, conjugated, call->sum);                          \
    }

DEFINE_DOT(dotu, false, result)
DEFINE_DOT(dotc, true, result)
DEFINE_DOT(dotu_sub, false, sum)
DEFINE_DOT(dotc_sub, true, sum)

void blas_gemv(const blas_caller *caller, blas_gemv_args *call) {
    const isobit_reading reading = reading_of(call->trans);
    bool transposed = (reading & ISOBIT_TRANSPOSED) != (call->order == 'R');
    if (call->order == 'R') SWAP(call->m, call->n);
    int64_t m = call->m, n = call->n, incx = call->incx, incy = call->incy;
    int bad = !call->order                            ? BAD_ORDER
              : !is_trans_letter(caller, call->trans) ? 1
              : m < 0                                 ? 2
              : n < 0                                 ? 3
              : is_too_short(call->lda, m)            ? 6
              : incx == 0                             ? 8
              : incy == 0                             ? 11
                                                      : VALID;
    if (bad != VALID) {
        blas_report(caller, bad);
        return;
    }
    const blas_scalar alpha = load_scalar(caller, call->alpha),
                      beta = load_scalar(caller, call->beta);
    if (m == 0 || n == 0 || (equals(alpha, 0) && equals(beta, 1))) return;
    int64_t x_length = transposed ? m : n, y_length = transposed ? n : m;
    blas_multiply(caller,
                  &(isobit_gemm_args){.m = 1,
                                      .n = y_length,
                                      .k = x_length,
                                      .alpha = alpha.re,
                                      .beta = beta.re,
                                      .a = blas_vector(caller, call->x, x_length, incx).data,
                                      .a_strides = {1, incx, 0},
                                      .b = call->a,
                                      .b_strides = column_major(call->lda, !transposed),
                                      .c = blas_vector(caller, call->y, y_length, incy).data,
                                      .c_strides = {1, incy, 0},
                                      .alpha_imaginary = alpha.im,
                                      .beta_imaginary = beta.im,
                                      .conjugate_b = (int32_t)(reading & ISOBIT_CONJUGATED)});
}
