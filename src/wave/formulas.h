/* The formulas of waves, as rows that runtime/formula_row.h describes. */
#ifndef ISOBIT_WAVE_FORMULAS_H
#define ISOBIT_WAVE_FORMULAS_H

#include "runtime/formula_row.h"

/* clang-format off */
#define ISOBIT_WAVE_FORMULAS(X) \
    X(MAXWELL_TM, maxwell_tm, OWN, ISOBIT_REAL_TYPES, 4, "NX NY NT SHOTS", \
      isobit_reference_maxwell, isobit_simd_maxwell) \
    X(MAXWELL_3D, maxwell_3d, OWN, ISOBIT_REAL_TYPES, 5, "NX NY NZ NT SHOTS", \
      isobit_reference_maxwell, isobit_simd_maxwell)
/* clang-format on */

ISOBIT_WAVE_FORMULAS(ISOBIT_DECLARE_REFERENCE)

#endif
