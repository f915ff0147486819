/* What the entry point of Hermitian eigenproblems runs for each member. */
#ifndef ISOBIT_LINALG_EIGH_EIGH_H
#define ISOBIT_LINALG_EIGH_EIGH_H

#include <isobit/eigh.h>

#include "linalg/call.h"

DECLARE_MEMBER_FUNCTIONS(isobit_eigh_member)

#endif
