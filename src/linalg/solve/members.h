/* One member of each call in isobit/solve.h. */
#ifndef ISOBIT_LINALG_SOLVE_MEMBERS_H
#define ISOBIT_LINALG_SOLVE_MEMBERS_H

#include <isobit/solve.h>

#include "linalg/call.h"

DECLARE_MEMBER_FUNCTIONS(isobit_triangular_multiply_member)
DECLARE_MEMBER_FUNCTIONS(isobit_triangular_solve_member)
DECLARE_MEMBER_FUNCTIONS(isobit_lu_member)
DECLARE_MEMBER_FUNCTIONS(isobit_lu_solve_member)
DECLARE_MEMBER_FUNCTIONS(isobit_lu_determinant_member)
DECLARE_MEMBER_FUNCTIONS(isobit_cholesky_member)
DECLARE_MEMBER_FUNCTIONS(isobit_cholesky_solve_member)
DECLARE_MEMBER_FUNCTIONS(isobit_triangular_square_member)
DECLARE_MEMBER_FUNCTIONS(isobit_invert_member)
DECLARE_MEMBER_FUNCTIONS(isobit_condition_member)

static inline bool is_own_factor(isobit_factors factors) {
    return factors == ISOBIT_FACTORS_TRIANGLE || factors == ISOBIT_FACTORS_UNIT_TRIANGLE;
}

#endif
