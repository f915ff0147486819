/* The calls that are one function of reflectors.h. */
#include "linalg/qr/qr.h"
#include "linalg/qr/reflectors.h"

void COMPOSITE(isobit_qr_member)(linalg_run *run, const void *given, int64_t member) {
    const isobit_qr_args *args = given;
    factor_qr(run, member_of(args->a, member), MEMBER_DATA(element, args->tau, member));
}

void COMPOSITE(isobit_form_q_member)(linalg_run *run, const void *given, int64_t member) {
    const isobit_form_q_args *args = given;
    form_q(run, member_of(args->a, member), args->tau.rows,
           MEMBER_DATA(element, args->tau, member));
}

void COMPOSITE(isobit_apply_q_member)(linalg_run *run, const void *given, int64_t member) {
    const isobit_apply_q_args *args = given;
    apply_reflectors(run, args->side, args->reading == ISOBIT_ADJOINT,
                     member_of(args->reflectors, member), MEMBER_DATA(element, args->tau, member),
                     member_of(args->c, member));
}
