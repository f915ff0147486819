/* BLAS's conventions for arguments. A row-major call becomes the equivalent column-major one first,
 * and a bad argument is reported by its position there, as Netlib's CBLAS does. */
#ifndef ISOBIT_DROPIN_ARGUMENTS_H
#define ISOBIT_DROPIN_ARGUMENTS_H

#include "dropin/dropin.h"
#include "numerics/elements.h"
#include "runtime/sizes.h"

#define SWAP(x, y)                                                                                 \
    do {                                                                                           \
        __typeof__(x) swapped = (x);                                                               \
        (x) = (y);                                                                                 \
        (y) = swapped;                                                                             \
    } while (0)

/* In place of a position. */
enum { VALID = -1, BAD_ORDER = 0 };

/* Tells the process's xerbla, or prints its message. */
__attribute__((cold)) void blas_report(const blas_caller *caller, int64_t position);

static inline bool is_letter(char letter, char capital) { return (letter & ~0x20) == capital; }
static inline bool is_transposed(char trans) {
    return is_letter(trans, 'T') || is_letter(trans, 'C');
}

/* OpenBLAS adds CblasConjNoTrans, which for a real matrix does nothing. */
static inline bool is_trans_letter(const blas_caller *caller, char trans) {
    return is_letter(trans, 'N') || is_transposed(trans) || (caller->is_cblas && trans == 'R');
}

static inline bool is_too_short(int64_t leading, int64_t rows) {
    return leading < isobit_max(1, rows);
}

static inline isobit_strides column_major(int64_t leading, bool transposed) {
    return transposed ? (isobit_strides){leading, 1, 0} : (isobit_strides){1, leading, 0};
}

/* With a negative increment, the first element is the one at the highest address. */
static inline void *first_element(const blas_caller *caller, const void *vector, int64_t length,
                                  int64_t increment) {
    if (increment >= 0) return (void *)vector;
    return (char *)vector - (length - 1) * increment * isobit_element_size(caller->precision);
}

static inline double real_scalar(const blas_caller *caller, const void *scalar) {
    return load_real(caller->precision, scalar, 0);
}

#endif
