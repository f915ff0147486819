/* What the entry points of QR run for each member. */
#ifndef ISOBIT_LINALG_QR_QR_H
#define ISOBIT_LINALG_QR_QR_H

#include <isobit/qr.h>

#include "linalg/call.h"

DECLARE_MEMBER_FUNCTIONS(isobit_qr_member)
DECLARE_MEMBER_FUNCTIONS(isobit_pivoted_qr_member)
DECLARE_MEMBER_FUNCTIONS(isobit_form_q_member)
DECLARE_MEMBER_FUNCTIONS(isobit_apply_q_member)
DECLARE_MEMBER_FUNCTIONS(isobit_qr_solve_member)

#endif
