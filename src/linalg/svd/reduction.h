/* The reduction of a matrix with m >= n >= 1 to a real bidiagonal: A = Q [B; 0] P^H. */
#ifndef ISOBIT_LINALG_SVD_REDUCTION_H
#define ISOBIT_LINALG_SVD_REDUCTION_H

#include "linalg/svd/bidiagonal.h"

/* Q's reflectors lie below the diagonal of `a`, and P's in its rows, after the element above the
 * diagonal. If A is tall, `a` may stand for the R of its QR factorization. */
typedef struct bidiagonal_form {
    matrix a;
    bidiagonal b;
    element *left_tau, *right_tau;
    matrix qr;
    element *qr_tau; /* NULL without that */
} bidiagonal_form;

/* Reduces a finite and safely scaled A in place, with B's diagonal in `d`. C, which may be {0},
 * becomes Q^H C. Later, Q can be applied only with `keeps_q`. */
#define bidiagonalize COMPOSITE(isobit_bidiagonalize)
bidiagonal_form bidiagonalize(linalg_run *run, matrix a, real *d, bool keeps_q, matrix c);

/* C = Q C. */
#define apply_left_factor COMPOSITE(isobit_apply_left_factor)
void apply_left_factor(linalg_run *run, const bidiagonal_form *form, matrix c);

/* C becomes the last m - n columns of Q. */
#define form_left_complement COMPOSITE(isobit_form_left_complement)
void form_left_complement(linalg_run *run, const bidiagonal_form *form, matrix c);

/* C = P C. */
#define apply_right_factor COMPOSITE(isobit_apply_right_factor)
void apply_right_factor(linalg_run *run, const bidiagonal_form *form, matrix c);

/* The tau of make_reflector, or 0 if what it left in x[0] is subnormal. Equal rows would otherwise
 * leave such a residue at every step, whose many equal roundings spoil the vectors. */
static inline element unless_negligible(element tau, const element *x) {
    return real_abs(real_part(x[0])) < REAL_SMALLEST ? 0 : tau;
}

/* One reading of the trailing columns, which gives both products of a step (Howell and others).
 * With the left reflector (u, tau), column j gives
 *
 *   y_j = tau (a_j^H u + y_j),   r_j = conj(a_j[row]) + r_j - y_j,   w += a_j r_j.
 *
 * So r is the reflected row, from which the right reflector will be made, and w is A r. */
typedef struct column_pass {
    matrix a;
    int64_t row; /* before which u is zero */
    const element *u;
    element tau;
    element *y, *r, *w;
} column_pass;

DECLARE_KERNEL(void, isobit_pass_columns, const column_pass *pass);

/* Makes the right reflector (v, tau) in the place of r, where `a` has the columns of a whole pass.
 * Then tau A v = of_w w + of_first a_0. */
typedef struct row_reflection {
    element tau, of_w;
    real beta, of_first;
} row_reflection;

DECLARE_KERNEL(row_reflection, isobit_reflect_row, matrix a, element *r, element *w);

/* The steps from `first` on, without blocks, in a copy that should fit in a cache. */
DECLARE_KERNEL(void, isobit_finish_bidiagonal, linalg_run *run, const bidiagonal_form *form,
               int64_t first);

#endif
