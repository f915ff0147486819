/* Transposes a matrix, in strips of LANES rows. */
#ifndef ISOBIT_NUMERICS_VECTOR_TRANSPOSE_H
#define ISOBIT_NUMERICS_VECTOR_TRANSPOSE_H

#include "numerics/vector/vector.h"

/* to[j * to_row + i] = from[i * from_row + j], for LANES rows. A last chunk moves back to fit. */
INLINE void transpose_strip(const real *from, int64_t from_row, int64_t columns, real *to,
                            int64_t to_row) {
    for (int64_t next = 0; columns >= CHUNK && next < columns; next += CHUNK) {
        int64_t j = next + CHUNK <= columns ? next : columns - CHUNK;
        vec turned[CHUNK];
        vload_transposed(from + j, from_row, turned);
        UNROLL(c, CHUNK) {
            vstore(to + (j + c) * to_row, turned[c]);
        }
    }
    for (int64_t j = 0; columns < CHUNK && j < columns; j++)
        vstore(to + j * to_row, vgather(from + j, from_row));
}

/* The same for any number. Blocks of columns keep the lines that it writes in L1. */
static inline void transpose_matrix(const real *from, int64_t from_row, int64_t rows,
                                    int64_t columns, real *to, int64_t to_row) {
    const int64_t block = rows > LANES ? 64 : columns;
    for (int64_t j = 0; j < columns; j += block) {
        int64_t count = j + block <= columns ? block : columns - j;
        for (int64_t next = 0; rows >= LANES && next < rows; next += LANES) {
            int64_t i = next + LANES <= rows ? next : rows - LANES;
            transpose_strip(from + i * from_row + j, from_row, count, to + j * to_row + i, to_row);
        }
    }
    for (int64_t i = 0; rows < LANES && i < rows; i++)
        for (int64_t j = 0; j < columns; j++) to[j * to_row + i] = from[i * from_row + j];
}

#endif
