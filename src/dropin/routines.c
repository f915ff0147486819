/* BLAS's argument checks and quick returns. A row-major call becomes the equivalent column-major
 * one first, and a bad argument is reported by its position there, as Netlib's CBLAS does. */
#include <stdio.h>

#include "dropin/dropin.h"
#include "runtime/sizes.h"

/* The program's own, or its BLAS's, where the process exports one. */
extern void xerbla_(const char *routine, const int64_t *position, size_t routine_length)
    __attribute__((weak, visibility("default")));

#define SWAP(x, y)                                                                                 \
    do {                                                                                           \
        __typeof__(x) swapped = (x);                                                               \
        (x) = (y);                                                                                 \
        (y) = swapped;                                                                             \
    } while (0)

enum { VALID = -1, BAD_ORDER = 0 };

/* A little-endian int64_t also reads right as a 32-bit integer. */
static void report(const blas_caller *caller, int64_t position) {
    if (xerbla_)
        xerbla_(caller->routine, &position, 6);
    else
        fprintf(stderr, " ** On entry to %s parameter number %2d had an illegal value\n",
                caller->routine, (int)position);
}

static bool is(char letter, char capital) { return (letter & ~0x20) == capital; }
static bool is_transposed(char trans) { return is(trans, 'T') || is(trans, 'C'); }
static bool is_trans_letter(char trans) { return is(trans, 'N') || is_transposed(trans); }

static char opposite_trans(char trans) {
    if (!is_trans_letter(trans)) return trans;
    return is_transposed(trans) ? 'N' : 'T';
}

static bool is_too_short(int64_t leading, int64_t rows) { return leading < isobit_max(1, rows); }

static isobit_strides column_major(int64_t leading, bool transposed) {
    return transposed ? (isobit_strides){leading, 1, 0} : (isobit_strides){1, leading, 0};
}

/* With a negative increment, the first element is the one at the highest address. */
static void *first_element(const blas_caller *caller, const void *vector, int64_t length,
                           int64_t increment) {
    if (increment >= 0) return (void *)vector;
    return (char *)vector - (length - 1) * increment * isobit_element_size(caller->precision);
}

void blas_gemm(const blas_caller *caller, char order, char trans_a, char trans_b, int64_t m,
               int64_t n, int64_t k, double alpha, const void *a, int64_t lda, const void *b,
               int64_t ldb, double beta, void *c, int64_t ldc) {
    /* The letters are checked before the swap, where CBLAS checks them. */
    int bad = !order                      ? BAD_ORDER
              : !is_trans_letter(trans_a) ? 1
              : !is_trans_letter(trans_b) ? 2
                                          : VALID;
    if (order == 'R') {
        SWAP(trans_a, trans_b);
        SWAP(m, n);
        SWAP(a, b);
        SWAP(lda, ldb);
    }
    bool a_transposed = is_transposed(trans_a), b_transposed = is_transposed(trans_b);
    if (bad == VALID)
        bad = m < 0                                     ? 3
              : n < 0                                   ? 4
              : k < 0                                   ? 5
              : is_too_short(lda, a_transposed ? k : m) ? 8
              : is_too_short(ldb, b_transposed ? n : k) ? 10
              : is_too_short(ldc, m)                    ? 13
                                                        : VALID;
    if (bad != VALID) {
        report(caller, bad);
        return;
    }
    if (m == 0 || n == 0 || ((alpha == 0 || k == 0) && beta == 1)) return;
    /* Posed as C^T = B^T A^T, so that C's rows are contiguous, which the kernels prefer. */
    blas_serve(caller, &(isobit_gemm_args){.m = n,
                                           .n = m,
                                           .k = k,
                                           .alpha = alpha,
                                           .beta = beta,
                                           .a = b,
                                           .a_strides = column_major(ldb, !b_transposed),
                                           .b = a,
                                           .b_strides = column_major(lda, !a_transposed),
                                           .c = c,
                                           .c_strides = column_major(ldc, true)});
}

void blas_gemv(const blas_caller *caller, char order, char trans, int64_t m, int64_t n,
               double alpha, const void *a, int64_t lda, const void *x, int64_t incx, double beta,
               void *y, int64_t incy) {
    if (order == 'R') {
        trans = opposite_trans(trans);
        SWAP(m, n);
    }
    int bad = !order                    ? BAD_ORDER
              : !is_trans_letter(trans) ? 1
              : m < 0                   ? 2
              : n < 0                   ? 3
              : is_too_short(lda, m)    ? 6
              : incx == 0               ? 8
              : incy == 0               ? 11
                                        : VALID;
    if (bad != VALID) {
        report(caller, bad);
        return;
    }
    if (m == 0 || n == 0 || (alpha == 0 && beta == 1)) return;
    bool transposed = is_transposed(trans);
    int64_t x_length = transposed ? m : n, y_length = transposed ? n : m;
    blas_serve(caller, &(isobit_gemm_args){.m = 1,
                                           .n = y_length,
                                           .k = x_length,
                                           .alpha = alpha,
                                           .beta = beta,
                                           .a = first_element(caller, x, x_length, incx),
                                           .a_strides = {1, incx, 0},
                                           .b = a,
                                           .b_strides = column_major(lda, !transposed),
                                           .c = first_element(caller, y, y_length, incy),
                                           .c_strides = {1, incy, 0}});
}

void blas_syrk(const blas_caller *caller, char order, char uplo, char trans, int64_t n, int64_t k,
               double alpha, const void *a, int64_t lda, double beta, void *c, int64_t ldc) {
    bool upper = is(uplo, 'U') != (order == 'R');
    if (order == 'R') trans = opposite_trans(trans);
    bool transposed = is_transposed(trans);
    int bad = !order                                  ? BAD_ORDER
              : !is(uplo, 'U') && !is(uplo, 'L')      ? 1
              : !is_trans_letter(trans)               ? 2
              : n < 0                                 ? 3
              : k < 0                                 ? 4
              : is_too_short(lda, transposed ? k : n) ? 7
              : is_too_short(ldc, n)                  ? 10
                                                      : VALID;
    if (bad != VALID) {
        report(caller, bad);
        return;
    }
    if (n == 0 || ((alpha == 0 || k == 0) && beta == 1)) return;
    /* Read by rows, C is transposed: its upper triangle is the lower one. */
    blas_serve(caller, &(isobit_gemm_args){.part = upper ? ISOBIT_PART_LOWER : ISOBIT_PART_UPPER,
                                           .m = n,
                                           .n = n,
                                           .k = k,
                                           .alpha = alpha,
                                           .beta = beta,
                                           .a = a,
                                           .a_strides = column_major(lda, transposed),
                                           .b = a,
                                           .b_strides = column_major(lda, !transposed),
                                           .c = c,
                                           .c_strides = column_major(ldc, true)});
}

void blas_dot(const blas_caller *caller, int64_t n, const void *x, int64_t incx, const void *y,
              int64_t incy, void *result) {
    if (n <= 0) return;
    blas_serve(caller, &(isobit_gemm_args){.m = 1,
                                           .n = 1,
                                           .k = n,
                                           .alpha = 1,
                                           .a = first_element(caller, x, n, incx),
                                           .a_strides = {1, incx, 0},
                                           .b = first_element(caller, y, n, incy),
                                           .b_strides = {incy, 1, 0},
                                           .c = result});
}
