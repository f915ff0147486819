/* Tiles that read packed weights where they lie, for AVX2, where a tile is one panel wide. */
#ifndef ISOBIT_SIMD_LINEAR_IN_PLACE_H
#define ISOBIT_SIMD_LINEAR_IN_PLACE_H

#include "backends/simd/linear/linear.h"

/* Takes as many of a task's first columns as it suits, possibly none, and returns their end. */
int64_t isobit_multiply_in_place_avx2_f32(const linear_round *round, int64_t row, int64_t rows,
                                          int64_t column, int64_t end, isobit_worker *worker);

#endif
