/* Gathers the kinds of plain numbers. */
#include "backends/simd/linear/gather.h"

static void gather_rest(const uint8_t *rows, int64_t row_bytes, int64_t first, int64_t count,
                        size_t size, uint8_t *panel) {
    for (int64_t l = first; l < count; l++)
        for (int64_t i = 0; i < PANEL_ROWS; i++)
            memcpy(panel + (l * PANEL_ROWS + i) * size, rows + i * row_bytes + l * size, size);
}

void gather_singles(const uint8_t *rows, int64_t row_bytes, int64_t blocks, uint8_t *panel) {
    gather_blocks(16, 0, 16, rows, row_bytes, blocks / CHUNK, panel);
    gather_rest(rows, row_bytes, blocks / CHUNK * CHUNK, blocks, 4, panel);
}

/* Eight numbers fill 16 bytes. x86 takes two such squares at once. */
#ifdef __aarch64__
typedef uint16x8_t halves;
#define LOAD_HALVES(p) (halves) vld1q_u8(p)
#define ZIP_LOW vzip1q_u16
#define ZIP_HIGH vzip2q_u16
INLINE void store_squares(uint8_t *to, halves v) { memcpy(to, &v, sizeof v); }
#else
typedef __m256i halves;
#define LOAD_HALVES _mm256_loadu_si256
#define ZIP_LOW _mm256_unpacklo_epi16
#define ZIP_HIGH _mm256_unpackhi_epi16
INLINE void store_squares(uint8_t *to, halves v) {
    _mm256_storeu2_m128i((void *)(to + 16 * PANEL_ROWS), (void *)to, v);
}
#endif

/* Zipping row i with row i + 4, three times over, transposes a square. */
INLINE void transpose_halves(halves v[8]) {
    UNROLL(round, 3) {
        halves zipped[8];
        UNROLL(i, 4) {
            zipped[2 * i] = ZIP_LOW(v[i], v[i + 4]), zipped[2 * i + 1] = ZIP_HIGH(v[i], v[i + 4]);
        }
        UNROLL(i, 8) {
            v[i] = zipped[i];
        }
    }
}

void gather_halves(const uint8_t *rows, int64_t row_bytes, int64_t blocks, uint8_t *panel) {
    enum { STEP = sizeof(halves) / 2 };
    for (int64_t first = 0; first < PANEL_ROWS; first += 8) {
        for (int64_t l = 0; l + STEP <= blocks; l += STEP) {
            halves v[8];
            UNROLL(i, 8) {
                v[i] = LOAD_HALVES((const void *)(rows + (first + i) * row_bytes + 2 * l));
            }
            transpose_halves(v);
            UNROLL(i, 8) {
                store_squares(panel + 2 * ((l + i) * PANEL_ROWS + first), v[i]);
            }
        }
    }
    gather_rest(rows, row_bytes, blocks / STEP * STEP, blocks, 2, panel);
}
