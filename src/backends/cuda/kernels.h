/* The backend's kernels as the manifest lists them, and when host data is worth sending. */
#ifndef ISOBIT_BACKENDS_CUDA_KERNELS_H
#define ISOBIT_BACKENDS_CUDA_KERNELS_H

#include "runtime/registry.h"

/* Whether copying `bytes` takes under half the time that the CPU's threads need for work of
 * `core_seconds`. The figures are assumed, not measured: pageable memory over PCIe 3, and the
 * launches and waits of one call. */
static inline bool isobit_cuda_pays(double bytes, double core_seconds,
                                    const isobit_conditions *conditions) {
    const double bytes_per_second = 6e9, overhead = 100e-6;
    return 2 * (overhead + bytes / bytes_per_second) <
           core_seconds / (double)conditions->settings.threads;
}

typedef bool isobit_pays_fn(const isobit_request *request, const isobit_conditions *conditions);

isobit_kernel_fn isobit_cuda_gemm;
isobit_pays_fn isobit_cuda_gemm_pays;

isobit_kernel_fn isobit_cuda_linear;
isobit_pays_fn isobit_cuda_linear_pays;

isobit_kernel_fn isobit_cuda_map;
isobit_pays_fn isobit_cuda_map_pays;

isobit_kernel_fn isobit_cuda_distances, isobit_cuda_edges;
isobit_pays_fn isobit_cuda_distances_pays, isobit_cuda_edges_pays;

isobit_kernel_fn isobit_cuda_maxwell;
isobit_pays_fn isobit_cuda_maxwell_pays;

isobit_status isobit_cuda_operate(isobit_buffer_operation operation, isobit_context *context);
void isobit_cuda_release(const isobit_buffer *buffer);

#endif
