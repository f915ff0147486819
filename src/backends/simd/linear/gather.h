/* From stored rows to a panel, by transposing words in registers. */
#ifndef ISOBIT_SIMD_LINEAR_GATHER_H
#define ISOBIT_SIMD_LINEAR_GATHER_H

#include "backends/simd/linear/steps.h"

/* Four words of LANES rows, from `offset` on. */
INLINE void gather_words(const uint8_t *const rows[LANES], int64_t offset, uint8_t *to) {
    vec words[CHUNK];
    UNROLL(c, CHUNK) {
        const real *from[CHUNKS];
        UNROLL(h, CHUNKS) {
            from[h] = (const real *)(rows[h * CHUNK + c] + offset);
        }
        words[c] = vload_chunks(from, 0);
    }
    vtranspose_chunks(words);
    UNROLL(c, CHUNK) {
        vstore((real *)to + c * PANEL_ROWS, words[c]);
    }
}

INLINE void gather_unit(const uint8_t *const rows[LANES], int64_t offset, size_t size,
                        uint8_t *to) {
    UNROLL(i, LANES) {
        memcpy(to + i * size, rows[i] + offset, size);
        __asm__ volatile("" ::: "memory"); /* plain moves leave the vector units to the words */
    }
}

INLINE void point_at_rows(const uint8_t *first, int64_t row_bytes, const uint8_t *rows[LANES]) {
    UNROLL(i, LANES) {
        rows[i] = first;
        ADVANCE(rows[i], i * row_bytes);
    }
}

/* A last group of words moves back to end with the range, which has at least four. */
INLINE void gather_blocks(int64_t bytes, int64_t begin, int64_t end, const uint8_t *first,
                          int64_t row_bytes, int64_t blocks, uint8_t *panel) {
    KEEP_ROLLED
    for (int64_t lane = 0; lane < PANEL_ROWS; lane += LANES) {
        const uint8_t *rows[LANES];
        point_at_rows(first + lane * row_bytes, row_bytes, rows);
        KEEP_ROLLED
        for (int64_t at = 0; at < blocks * bytes; at += bytes) {
            uint8_t *to = panel + PANEL_ROWS * at;
            size_t size = begin == 1 ? 1 : 2;
            UNROLL_BY(o, begin, 2) {
                gather_unit(rows, at + o, size, to + PANEL_ROWS * o + lane * size);
            }
            for (int64_t o = begin; o + 16 <= end; o += 16)
                gather_words(rows, at + o, to + PANEL_ROWS * o + lane * 4);
            if ((end - begin) % 16)
                gather_words(rows, at + end - 16, to + PANEL_ROWS * (end - 16) + lane * 4);
            UNROLL_BY(o, bytes - end, 2) {
                gather_unit(rows, at + end + o, 2, to + PANEL_ROWS * (end + o) + lane * 2);
            }
        }
    }
}

#endif
