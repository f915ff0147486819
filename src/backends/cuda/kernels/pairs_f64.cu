#define ISOBIT_REAL_BITS 64
#include "backends/cuda/kernels/pairs.cuh"
