/* QR of a small square, unrolled for each order, on a copy that the compiler keeps in registers. */
#define ANY_FMA_FORM
#include "linalg/small/householder.h"
#include "linalg/small/small.h"

#define MOST_ORDER 6
#define IN_ITS_ORDER(step, a, tau)                                                                 \
    (PARTS == 1 && !ISOBIT_IS_SCALAR && (a)->rows == (a)->columns &&                               \
     ((a)->rows == 3   ? step(3, a, tau)                                                           \
      : (a)->rows == 4 ? step(4, a, tau)                                                           \
      : (a)->rows == 5 ? step(5, a, tau)                                                           \
                       : (a)->rows == 6 && step(6, a, tau)))

typedef element square[MOST_ORDER][MOST_ORDER]; /* by columns */

INLINE void copy_square(int n, const element *from, int64_t from_leading, element *to,
                        int64_t to_leading) {
    UNROLL(j, n) {
        UNROLL(i, n) {
            to[j * to_leading + i] = from[j * from_leading + i];
        }
    }
}

INLINE void reflect_later_columns(int n, square a, int k, element tau) {
    UNROLL(j, n) {
        if (j > k) reflect_short(n - k, &a[k][k], tau, (matrix){&a[j][k], n - k, 1, MOST_ORDER});
    }
}

/* A column that is not finite stays so, and fails the test of its length when its turn comes. */
INLINE bool factor(int n, const matrix *given, element *tau) {
    square a;
    element found[MOST_ORDER] = {0};
    copy_square(n, given->data, given->leading, a[0], MOST_ORDER);
    UNROLL(k, n - 1) {
        element *x = &a[k][k];
        const real tail = short_tail_squares(n - k, x), squares = squared_modulus(x[0]) + tail;
        if (!needs_no_scaling(tail, squares)) return false;
        found[k] = make_short_householder(n - k, x, squares);
        reflect_later_columns(n, a, (int)k, conjugate(found[k]));
    }
    if (!is_finite(a[n - 1][n - 1])) return false;
    copy_square(n, a[0], MOST_ORDER, given->data, given->leading);
    UNROLL(k, n) {
        tau[k] = found[k];
    }
    return true;
}

INLINE bool form(int n, const matrix *given, const element *tau) {
    square a;
    copy_square(n, given->data, given->leading, a[0], MOST_ORDER);
    element total = 0;
    UNROLL(done, MOST_ORDER) {
        const int k = MOST_ORDER - 1 - (int)done;
        if (k >= n) continue;
        if (tau[k] != 0) reflect_later_columns(n, a, k, tau[k]);
        UNROLL(i, n) {
            a[k][i] = i < k ? 0 : i == k ? (real)1 - tau[k] : times(-tau[k], a[k][i]);
        }
    }
    UNROLL(j, n) {
        element sum = a[j][0];
        UNROLL(i, n - 1) {
            sum += a[j][i + 1];
        }
        total += sum;
    }
    if (!is_finite(total)) return false;
    copy_square(n, a[0], MOST_ORDER, given->data, given->leading);
    return true;
}

bool VARIANT(isobit_factor_small_qr)(const matrix *a, element *tau) {
    return IN_ITS_ORDER(factor, a, tau);
}

bool VARIANT(isobit_form_small_q)(const matrix *a, const element *tau) {
    return IN_ITS_ORDER(form, a, tau);
}
