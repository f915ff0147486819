/* Householder reflectors H = I - tau v v^H, stored as LAPACK stores them: v[0] = 1 is implied, and
 * the rest of v lies below a diagonal. Nothing here reads or writes a `v` on or above its diagonal.
 * A `v` of k columns stands for Q = H_0 H_1 ... H_(k-1). */
#ifndef ISOBIT_LINALG_QR_REFLECTORS_H
#define ISOBIT_LINALG_QR_REFLECTORS_H

#include "linalg/matrix.h"

/* Finds H with H^H x = (beta, 0, ...) for a real beta, as larfg does, for n >= 1. Leaves beta in
 * x[0] and the rest of v after it, and returns tau. */
DECLARE_KERNEL(element, isobit_make_reflector, int64_t n, element *x);
#define make_reflector(run, ...) KERNEL(run, isobit_make_reflector)(__VA_ARGS__)

/* C = H C, and C = C H. v[0] is not read. For H^H, pass the conjugate of tau. */
DECLARE_KERNEL(void, isobit_reflect_left, const element *v, element tau, matrix c);
#define reflect_left(run, ...) KERNEL(run, isobit_reflect_left)(__VA_ARGS__)
DECLARE_KERNEL(void, isobit_reflect_right, const element *v, element tau, matrix c);
#define reflect_right(run, ...) KERNEL(run, isobit_reflect_right)(__VA_ARGS__)

/* C = Q C or C Q, or with `adjoint` the same with Q^H. Blocked and threaded, as ormqr is. */
#define apply_reflectors COMPOSITE(isobit_apply_reflectors)
void apply_reflectors(linalg_run *run, isobit_side side, bool adjoint, matrix v, const element *tau,
                      matrix c);

/* Replaces `a`, whose first `count` columns hold reflectors, by the first columns of their Q, as
 * orgqr does. count <= a.columns <= a.rows. */
#define form_q COMPOSITE(isobit_form_q)
void form_q(linalg_run *run, matrix a, int64_t count, const element *tau);

/* A = Q R, as geqrf leaves it. tau has min(rows, columns) elements. */
#define factor_qr COMPOSITE(isobit_factor_qr)
void factor_qr(linalg_run *run, matrix a, element *tau);

#endif
