/* Reflectors that are stored in rows: as the adjoint of what qr/reflectors.h describes. */
#ifndef ISOBIT_LINALG_QR_ROWS_H
#define ISOBIT_LINALG_QR_ROWS_H

#include "linalg/matrix.h"

enum { LQ_PANEL = 64 }; /* rows, whose adjoint is all the workspace */

/* A = [L 0] Q^H in place, for m <= n, as gelqf leaves it. */
#define factor_lq COMPOSITE(isobit_factor_lq)
void factor_lq(linalg_run *run, matrix a, element *tau);

/* The same, and gives L with zeros above its diagonal: with `keeps_q` in a copy, or else in A. */
#define reduce_to_l COMPOSITE(isobit_reduce_to_l)
matrix reduce_to_l(linalg_run *run, matrix a, element *tau, bool keeps_q);

/* C = Q C or Q^H C, for the Q of a reflector in each row. */
#define apply_row_reflectors COMPOSITE(isobit_apply_row_reflectors)
void apply_row_reflectors(linalg_run *run, bool adjoint, matrix rows, const element *tau, matrix c);

#endif
