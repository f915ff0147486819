/* From the eigenvectors of the tridiagonal matrix to those of the one that was reduced to it. */
#ifndef ISOBIT_LINALG_EIGH_BACK_TRANSFORM_H
#define ISOBIT_LINALG_EIGH_BACK_TRANSFORM_H

#include "linalg/matrix.h"

/* Real vectors start in the place of their complex selves, whose columns are twice as long. */
static inline real_matrix real_place_of(matrix vectors) {
    return (real_matrix){(real *)vectors.data, vectors.rows, vectors.columns,
                         vectors.leading * PARTS};
}

/* Multiplies the vectors in real_place_of(vectors) by the Q that tridiagonalize left in `a`, which
 * is lost, and fixes their phases. No column affects another. */
#define transform_back COMPOSITE(isobit_transform_back)
void transform_back(linalg_run *run, matrix a, const element *tau, matrix vectors);

/* A bundle is as many reflectors as a register tile has rows. Its size decides roundings. */
enum {
    BUNDLE = 6,
    STRIP_BYTES = 4 * ISOBIT_CACHE_LINE,
    STRIP_COLUMNS = STRIP_BYTES / sizeof(element)
};

typedef struct reflector_bundle {
    int64_t top;              /* the first row that it changes */
    const element *v[BUNDLE]; /* by row of the vectors, with their ones and zeros written out */
    element minus_tau[BUNDLE];
    element overlaps[BUNDLE][BUNDLE]; /* [s][r] is v_r^H v_s, for r < s */
} reflector_bundle;

/* Does that for up to STRIP_COLUMNS vectors. `strip` has STRIP_BYTES for each of their rows. */
DECLARE_KERNEL(void, isobit_transform_strip, const reflector_bundle *bundles, int64_t count,
               matrix vectors, real *strip);

#endif
