/* A model's forward pass, on threads. */
#include "backends/simd/kernels.h"

isobit_status VARIANT(isobit_simd_model)(const void *call, isobit_context *context) {
    return isobit_run_model(call, context, isobit_max_threads(context));
}
