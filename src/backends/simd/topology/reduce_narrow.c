/* The reduction, for keys of 64 bits. */
#define KEY_WORDS 1
#define REDUCE isobit_reduce_narrow
#include "backends/simd/topology/reduce.h"
