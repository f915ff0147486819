#define ISOBIT_REAL_BITS 32
#include "backends/cuda/kernels/pairs.cuh"
