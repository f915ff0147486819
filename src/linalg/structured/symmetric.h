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

/* NOLINTBEGIN(clang-analyzer-core.NullDereference): only an empty operand has no data */
/* Stores the block of the whole matrix that starts at (row, column). */
static inline void fill_in_elements(symmetric s, int64_t row, int64_t column, matrix to) {
    const bool lower = s.part == ISOBIT_PART_LOWER;
    for (int64_t j = 0; j < to.columns; j++) {
        const int64_t diagonal = column + j - row, cut = isobit_clamp(diagonal, 0, to.rows);
        for (int64_t i = lower ? cut : 0; i < (lower ? to.rows : cut); i++)
            AT(to, i, j) = AT(s.stored, row + i, column + j);
        for (int64_t i = lower ? 0 : cut; i < (lower ? cut : to.rows); i++)
            AT(to, i, j) = mirror_image(s, AT(s.stored, column + j, row + i));
        if (diagonal == cut && cut < to.rows)
            AT(to, cut, j) = on_diagonal(s, AT(s.stored, column + j, column + j));
    }
}
/* NOLINTEND(clang-analyzer-core.NullDereference) */

/* C = alpha S B + beta C or alpha B S + beta C, with the bits of `multiply` on the whole of S. */
#define multiply_symmetric COMPOSITE(isobit_multiply_symmetric)
void multiply_symmetric(linalg_run *run, isobit_side side, element alpha, symmetric s, matrix b,
                        element beta, matrix c);

#endif
