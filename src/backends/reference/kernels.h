/* The definitions, as kernels. */
#ifndef ISOBIT_REFERENCE_KERNELS_H
#define ISOBIT_REFERENCE_KERNELS_H

#include "runtime/registry.h"

isobit_kernel_fn isobit_reference_gemm; /* allocates nothing */
isobit_kernel_fn isobit_reference_maxwell_tm, isobit_reference_maxwell_3d;

#endif
