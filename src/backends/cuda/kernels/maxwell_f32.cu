#define ISOBIT_REAL_BITS 32
#include "backends/cuda/kernels/maxwell_arrays.cuh"
#include "backends/cuda/kernels/maxwell_step.cuh"
