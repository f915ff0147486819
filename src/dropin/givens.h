/* The making of plane rotations, in BLAS's conventions. They are a few scalar steps, which the
 * drop-in takes itself. Each is compiled for every type that it has. */
#ifndef ISOBIT_DROPIN_GIVENS_H
#define ISOBIT_DROPIN_GIVENS_H

#include "numerics/variant.h"

/* The rotation (c, s) that takes (a, b) to (r, 0). `a` becomes r, and a real `b` a number from
 * which c and s can be recovered. */
typedef void make_givens_fn(void *a, void *b, void *c, void *s);
ISOBIT_DECLARE_VARIANTS(make_givens_fn, isobit_make_givens, scalar, ISOBIT_ALL_TYPES)

/* The same without square roots, for (sqrt(d1) x, sqrt(d2) y). `h` gets a form, and those of the
 * matrix's elements, by columns, that the form leaves open. */
typedef void make_modified_givens_fn(void *d1, void *d2, void *x, const void *y, void *h);
ISOBIT_DECLARE_VARIANTS(make_modified_givens_fn, isobit_make_modified_givens, scalar,
                        ISOBIT_REAL_TYPES)

enum { GIVENS_IDENTITY = -2, GIVENS_FULL = -1, GIVENS_UNIT_DIAGONAL = 0, GIVENS_UNIT_CROSS = 1 };

#endif
