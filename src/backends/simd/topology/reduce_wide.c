/* The reduction, for keys of 128 bits. */
#define KEY_WORDS 2
#define REDUCE isobit_reduce_wide
#include "backends/simd/topology/reduce.h"
