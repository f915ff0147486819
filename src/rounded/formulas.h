/* The correctly rounded functions are one formula, in a row that runtime/formula_row.h describes.
 */
#ifndef ISOBIT_ROUNDED_FORMULAS_H
#define ISOBIT_ROUNDED_FORMULAS_H

#include "runtime/formula_row.h"

#define ISOBIT_ROUNDED_FORMULAS(X)                                                                 \
    X(ROUNDED, rounded, OWN, ISOBIT_ALL_TYPES, 1, "N", isobit_rounded, isobit_rounded)

ISOBIT_ROUNDED_FORMULAS(ISOBIT_DECLARE_REFERENCE)

#endif
