/* What the entry points of the structured products run for each member. */
#ifndef ISOBIT_LINALG_STRUCTURED_MEMBERS_H
#define ISOBIT_LINALG_STRUCTURED_MEMBERS_H

#include <isobit/symmetric.h>

#include "linalg/call.h"

DECLARE_MEMBER_FUNCTIONS(isobit_symmetric_multiply_member)
DECLARE_MEMBER_FUNCTIONS(isobit_symmetric_update_member)

#endif
