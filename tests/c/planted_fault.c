/* Linked into a copy of the command, to prove that `verify` can fail. The backend that
 * PLANTED_BACKEND names gets the bits PLANTED_MASK flipped in the last element of one case. */
#include <stdlib.h>
#include <string.h>

#include "dense/product.h"
#include "runtime/dispatch.h"

/* NOLINTBEGIN(bugprone-reserved-identifier) */
isobit_status __real_isobit_dispatch_call(const isobit_request *request, const void *call);
isobit_status __wrap_isobit_dispatch_call(const isobit_request *request, const void *call);

isobit_status __wrap_isobit_dispatch_call(const isobit_request *request, const void *call) {
    isobit_status status = __real_isobit_dispatch_call(request, call);
    const isobit_product *p = call;
    const char *target = getenv("PLANTED_BACKEND"), *mask = getenv("PLANTED_MASK");
    const char *ran = isobit_name(ISOBIT_NAMES_BACKEND, isobit_this_thread()->last_run.backend);
    if (target && mask && ran && strcmp(target, ran) == 0 &&
        request->formula == ISOBIT_FORMULA_GEMM && p->precision == ISOBIT_F32 && p->k == 301)
        ((uint32_t *)p->c)[p->m * p->n - 1] ^= (uint32_t)strtoul(mask, NULL, 0);
    return status;
}
/* NOLINTEND(bugprone-reserved-identifier) */
