/* Fetches a strided region of memory into L2, a few cache lines at each turn. Spread over a
 * computation this way, the fetches never fill the CPU's miss queue and stall it. */
#ifndef ISOBIT_SIMD_LOOKAHEAD_H
#define ISOBIT_SIMD_LOOKAHEAD_H

#include "numerics/vector/vector.h"
#include "runtime/sizes.h"

#define FETCH_BYTES (4 * ISOBIT_CACHE_LINE)

/* The region may run past its array: a prefetch never faults. */
typedef struct lookahead {
    const char *row;
    int64_t offset, rows, row_bytes, stride, fetches_per_turn;
} lookahead;

INLINE void look_at(lookahead *ahead, const void *first, int64_t rows, int64_t row_bytes,
                    int64_t stride, int64_t turns) {
    int64_t fetches = rows * isobit_divide_up(row_bytes, FETCH_BYTES);
    *ahead = (lookahead){
        first, 0, rows, row_bytes, stride, fetches <= turns ? 1 : isobit_divide_up(fetches, turns)};
}

INLINE void take_turn(lookahead *ahead) {
    if (__builtin_expect(!ahead->rows, 1)) return;
    int64_t offset = ahead->offset, left = ahead->fetches_per_turn;
    do {
        UNROLL_BY(i, FETCH_BYTES, ISOBIT_CACHE_LINE) {
            __builtin_prefetch(ahead->row + offset + i, 0, 2);
        }
        offset += FETCH_BYTES;
        if (offset < ahead->row_bytes) continue;
        __builtin_prefetch(ahead->row + ahead->row_bytes - 1, 0, 2); /* if the row is misaligned */
        ahead->row += ahead->stride;
        offset = 0;
        if (!--ahead->rows) break;
    } while (--left);
    ahead->offset = offset;
}

#endif
