/* GEMM within a job, for the other formulas and for cuBLAS. The batch is not empty. */
#ifndef ISOBIT_BACKENDS_CUDA_GEMM_H
#define ISOBIT_BACKENDS_CUDA_GEMM_H

#include "backends/cuda/job.h"
#include "dense/product.h"

/* Points a product at the device, with no operand packed and none that overlaps C. */
void isobit_cuda_bring_product(isobit_cuda_job *job, isobit_product *p);

/* Queues such a product. Its workspace lasts until the job ends. */
void isobit_cuda_multiply(isobit_cuda_job *job, isobit_product p);

#endif
