/* What the entry points of the general eigenproblem run for each member. */
#ifndef ISOBIT_LINALG_EIG_EIG_H
#define ISOBIT_LINALG_EIG_EIG_H

#include <isobit/eig.h>

#include "linalg/call.h"

DECLARE_MEMBER_FUNCTIONS(isobit_eig_member)
DECLARE_MEMBER_FUNCTIONS(isobit_schur_member)
DECLARE_MEMBER_FUNCTIONS(isobit_reorder_schur_member)

#endif
