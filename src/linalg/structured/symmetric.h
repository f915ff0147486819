/* A symmetric or Hermitian matrix, of which one triangle is stored. */
#ifndef ISOBIT_LINALG_STRUCTURED_SYMMETRIC_H
#define ISOBIT_LINALG_STRUCTURED_SYMMETRIC_H

#include "linalg/matrix.h"

typedef struct symmetric {
    matrix stored;
    isobit_part part;
    bool hermitian;
} symmetric;

/* How the other triangle follows from the stored one. */
static inline isobit_reading mirror_reading(symmetric s) {
    return s.hermitian ? ISOBIT_ADJOINT : ISOBIT_TRANSPOSED;
}

static inline element mirror_image(symmetric s, element x) {
    return s.hermitian ? conjugate(x) : x;
}

static inline element on_diagonal(symmetric s, element x) { return s.hermitian ? real_part(x) : x; }

/* C = alpha S B + beta C or alpha B S + beta C, with the bits of `multiply` on the whole of S. */
#define multiply_symmetric COMPOSITE(isobit_multiply_symmetric)
void multiply_symmetric(linalg_run *run, isobit_side side, element alpha, symmetric s, matrix b,
                        element beta, matrix c);

#endif
