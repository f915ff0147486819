/* Short reflectors, applied one by one to a strip of columns that stays in the L1 cache. That is
 * faster than building blocks, and more accurate where the reflectors are nearly parallel. */
#ifndef ISOBIT_LINALG_QR_STRIPS_H
#define ISOBIT_LINALG_QR_STRIPS_H

#include "linalg/matrix.h"

/* These decide bits. */
enum {
    STRIP = ISOBIT_CACHE_LINE / sizeof(element), /* columns */
    LEAST_STRIP_ROWS = 9,
    MOST_STRIP_ROWS = 160 /* from where blocks are faster */
};

static inline bool suits_strips(int64_t rows) {
    return rows >= LEAST_STRIP_ROWS && rows <= MOST_STRIP_ROWS;
}

/* As apply_reflectors on the left, form_q and factor_qr, for rows that suit strips. */
#define apply_in_strips COMPOSITE(isobit_apply_in_strips)
void apply_in_strips(linalg_run *run, bool adjoint, matrix v, const element *tau, matrix c);
#define form_in_strips COMPOSITE(isobit_form_in_strips)
void form_in_strips(linalg_run *run, matrix a, int64_t count, const element *tau);
#define factor_in_strips COMPOSITE(isobit_factor_in_strips)
void factor_in_strips(linalg_run *run, matrix a, element *tau);

/* C = Q C or Q^H C, for one strip and at least one reflector. */
DECLARE_KERNEL(void, isobit_reflect_strip, bool adjoint, const matrix *v, const element *tau,
               const matrix *c);

/* C becomes the columns of Q from `first` on. It may hold reflectors of `v`. */
DECLARE_KERNEL(void, isobit_form_strip, const matrix *v, const element *tau, int64_t first,
               const matrix *c);

#endif
