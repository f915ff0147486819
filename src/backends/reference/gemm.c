/* Runs the definition over a batch. */
#include "backends/reference/kernels.h"
#include "dense/product.h"

isobit_status isobit_reference_gemm(const void *call, isobit_context *context) {
    const isobit_product *whole = call;
    isobit_worker worker = {.context = context};
    context->total_work =
        (double)whole->batch * (double)whole->m * (double)whole->n * (double)(whole->k + 1);
    for (int64_t member = 0; member < whole->batch; member++) {
        isobit_product p = *whole;
        isobit_select_member(&p, member);
        (p.precision == ISOBIT_F32 ? isobit_reference_gemm_f32
                                   : isobit_reference_gemm_f64)(&p, &worker);
        if (isobit_stopped(context)) return ISOBIT_CANCELLED;
    }
    return ISOBIT_OK;
}
