/* The reduction, for keys of 512 bits. */
#define KEY_WORDS 8
#define REDUCE isobit_reduce_widest
#include "backends/simd/topology/reduce.h"
