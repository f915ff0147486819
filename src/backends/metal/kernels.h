/* What the manifest lists. */
#ifndef ISOBIT_METAL_KERNELS_H
#define ISOBIT_METAL_KERNELS_H

#include "runtime/registry.h"

isobit_kernel_fn isobit_metal_gemm, isobit_metal_gemm_nax, isobit_metal_map;

const char *isobit_metal_refuses_gemm(const isobit_request *request);
const char *isobit_metal_refuses_map(const isobit_request *request);
bool isobit_metal_gemm_pays(const isobit_request *request, const isobit_conditions *conditions);
bool isobit_metal_map_pays(const isobit_request *request, const isobit_conditions *conditions);

uint32_t isobit_metal_set_up(const char **detail);
uint32_t isobit_metal_nax_gates(isobit_switch setting, const char **detail);
const char *isobit_metal_identity(void);
bool isobit_metal_describe(int32_t index, isobit_device *device);

#endif
