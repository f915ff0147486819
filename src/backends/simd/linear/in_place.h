/* Tiles that read packed weights where they lie, for AVX2 and AVX-512. */
#ifndef ISOBIT_SIMD_LINEAR_IN_PLACE_H
#define ISOBIT_SIMD_LINEAR_IN_PLACE_H

#include "backends/simd/linear/linear.h"

#define MULTIPLY_IN_PLACE VARIANT_FOR(isobit_multiply_in_place, ISOBIT_WITHOUT_BYTE_DOT)

/* Takes as many of a task's first columns as it suits, possibly none, and returns their end. */
int64_t MULTIPLY_IN_PLACE(const linear_round *round, int64_t row, int64_t rows, int64_t column,
                          int64_t end, isobit_worker *worker);

#endif
