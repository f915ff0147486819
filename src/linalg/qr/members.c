/* The calls that are one function of reflectors.h. */
#include "linalg/qr/qr.h"
#include "linalg/qr/reflectors.h"
#include "linalg/small/small.h"

void COMPOSITE(isobit_qr_member)(linalg_run *run, const void *given, int64_t member) {
    const isobit_qr_args *args = given;
    const matrix a = member_of(args->a, member);
    element *tau = MEMBER_DATA(element, args->tau, member);
    if (!KERNEL(run, isobit_factor_small_qr)(&a, tau)) factor_qr(run, a, tau);
}

void COMPOSITE(isobit_form_q_member)(linalg_run *run, const void *given, int64_t member) {
    const isobit_form_q_args *args = given;
    const matrix a = member_of(args->a, member);
    const element *tau = MEMBER_DATA(element, args->tau, member);
    if (args->tau.rows < a.columns || !KERNEL(run, isobit_form_small_q)(&a, tau))
        form_q(run, a, args->tau.rows, tau);
}

void COMPOSITE(isobit_apply_q_member)(linalg_run *run, const void *given, int64_t member) {
    const isobit_apply_q_args *args = given;
    apply_reflectors(run, args->side, args->reading == ISOBIT_ADJOINT,
                     member_of(args->reflectors, member), MEMBER_DATA(element, args->tau, member),
                     member_of(args->c, member));
}
