/* What the entry points of the indefinite factorization run for each member. */
#ifndef ISOBIT_LINALG_LDL_MEMBERS_H
#define ISOBIT_LINALG_LDL_MEMBERS_H

#include <isobit/symmetric.h>

#include "linalg/call.h"

DECLARE_MEMBER_FUNCTIONS(isobit_ldl_member)
DECLARE_MEMBER_FUNCTIONS(isobit_ldl_solve_member)
DECLARE_MEMBER_FUNCTIONS(isobit_ldl_invert_member)
DECLARE_MEMBER_FUNCTIONS(isobit_ldl_condition_member)

#endif
