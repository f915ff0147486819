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

static inline isobit_matrix blas_matrix(const void *data, int64_t rows, int64_t columns,
                                        int64_t leading) {
    return (isobit_matrix){(void *)data, rows, columns, leading, 0};
}

/* ISOBIT_PART_ALL for a bad letter. */
static inline isobit_part triangle_of(char uplo) {
    return is_letter(uplo, 'L')   ? ISOBIT_PART_LOWER
           : is_letter(uplo, 'U') ? ISOBIT_PART_UPPER
                                  : ISOBIT_PART_ALL;
}

static inline isobit_reading reading_of(char trans) {
    return is_letter(trans, 'T')   ? ISOBIT_TRANSPOSED
           : is_letter(trans, 'C') ? ISOBIT_ADJOINT
           : trans == 'R'          ? ISOBIT_CONJUGATED
                                   : ISOBIT_AS_IS;
}

static inline bool is_complex(const blas_caller *caller) {
    return isobit_type_of(caller->precision)->is_complex;
}

/* With a negative increment, the first element is the one at the highest address. */
static inline isobit_vector blas_vector(const blas_caller *caller, const void *data, int64_t length,
                                        int64_t increment) {
    if (__builtin_expect(increment >= 0, true)) return (isobit_vector){(void *)data, increment};
    int64_t span = (1 - length) * increment * isobit_element_size(caller->precision);
    return (isobit_vector){(char *)data + span, increment};
}

typedef struct blas_scalar {
    double re, im;
} blas_scalar;

static inline blas_scalar load_scalar(const blas_caller *caller, const void *scalar) {
    const isobit_precision part = isobit_part_type(caller->precision);
    return (blas_scalar){load_real(part, scalar, 0),
                         part == caller->precision ? 0 : load_real(part, scalar, 1)};
}

static inline bool equals(blas_scalar scalar, double real) {
    return scalar.re == real && scalar.im == 0;
}

/* A scalar that is real in every type. */
static inline double load_part(const blas_caller *caller, const void *part) {
    return load_real(isobit_part_type(caller->precision), part, 0);
}

#endif
