/* NVIDIA's cuBLAS, opened at run time. It works within the cuda backend's jobs. */
#ifndef ISOBIT_BACKENDS_CUBLAS_CUBLAS_H
#define ISOBIT_BACKENDS_CUBLAS_CUBLAS_H

#include "backends/cublas/api.h"
#include "backends/cuda/job.h"
#include "dense/product.h"
#include "runtime/registry.h"

/* Bound by the set-up. */
extern isobit_cublas_api isobit_cublas;

/* Queues a product that is on the device, has k > 0, and is whole. */
void isobit_cublas_multiply(isobit_cuda_job *job, isobit_product p);

uint32_t isobit_cublas_set_up(const char **detail);
const char *isobit_cublas_identity(void);
const char *isobit_cublas_refuses(const isobit_request *request);
isobit_kernel_fn isobit_cublas_gemm;

#endif
