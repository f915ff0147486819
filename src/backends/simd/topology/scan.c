/* The searches in rows of ranks. Compiled as f32, whose lanes are as wide as a rank. */
#include "backends/simd/topology/variant.h"
#include "numerics/vector/bits.h"

typedef int32_t ivec __attribute__((vector_size(sizeof(vec))));

enum { VECTORS = 64 / LANES };

INLINE ivec load_ranks(const int32_t *ranks) {
    ivec v;
    memcpy(&v, ranks, sizeof v);
    return v;
}

INLINE ivec splat_rank(int32_t rank) { return (ivec){0} + rank; }

INLINE ivec higher(ivec a, ivec b) {
#if defined(__AVX512F__)
    return (ivec)_mm512_max_epi32((__m512i)a, (__m512i)b);
#elif defined(__AVX__)
    return (ivec)_mm256_max_epi32((__m256i)a, (__m256i)b);
#else
    return (ivec)vmaxq_s32((int32x4_t)a, (int32x4_t)b);
#endif
}

/* A bit for each negative lane, which is how a difference of ranks says "lower". */
INLINE uint64_t sign_bits(const ivec v[VECTORS]) {
    uint64_t bits = 0;
#if defined(__AVX__) && !defined(__AVX512F__)
    UNROLL_BY(k, VECTORS, 4) { /* packing keeps the signs, and mixes the halves */
        __m256i bytes =
            _mm256_packs_epi16(_mm256_packs_epi32((__m256i)v[k], (__m256i)v[k + 1]),
                               _mm256_packs_epi32((__m256i)v[k + 2], (__m256i)v[k + 3]));
        bytes = _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
        bits |= (uint64_t)(uint32_t)_mm256_movemask_epi8(bytes) << k * LANES;
    }
#else
    UNROLL(k, VECTORS) {
        bits |= (uint64_t)lane_bits((vmask)(v[k] >> 31)) << k * LANES;
    }
#endif
    return bits;
}

static void earlier(const int32_t *row, int64_t words, int32_t limit, uint64_t *bits) {
    for (int64_t w = 0; w < words; w++, row += 64) {
        ivec lower[VECTORS];
        UNROLL(k, VECTORS) {
            lower[k] = load_ranks(row + k * LANES) - splat_rank(limit);
        }
        bits[w] = sign_bits(lower);
    }
}

static bool share_earlier(const int32_t *a, const int32_t *b, int64_t words, int32_t limit) {
    for (int64_t v = 0; v < 64 * words; v += 32) {
        ivec any = {0};
        UNROLL_BY(k, 32, LANES) {
            any |= higher(load_ranks(a + v + k), load_ranks(b + v + k)) < splat_rank(limit);
        }
        if (lane_bits((vmask)any)) return true;
    }
    return false;
}

static int64_t common(const int32_t *const *rows, int32_t count, int64_t words, int32_t high,
                      neighbour *found) {
    int64_t total = 0;
    for (int32_t first = 0; words--; first += 64) {
        ivec highest[VECTORS], inside[VECTORS];
        UNROLL(k, VECTORS) {
            highest[k] = load_ranks(rows[0] + first + k * LANES);
        }
        KEEP_ROLLED for (int32_t r = 1; r < count; r++) {
            UNROLL(k, VECTORS) {
                highest[k] = higher(highest[k], load_ranks(rows[r] + first + k * LANES));
            }
        }
        UNROLL(k, VECTORS) {
            inside[k] = highest[k] - splat_rank(high + 1);
        }
        uint64_t bits = sign_bits(inside);
        if (!bits) continue;
        int32_t ranks[64];
        UNROLL(k, VECTORS) {
            vstore((real *)ranks + k * LANES, (vec)highest[k]);
        }
        for (; bits; bits &= bits - 1) {
            int lane = __builtin_ctzll(bits);
            found[total++] = (neighbour){first + lane, ranks[lane]};
        }
    }
    return total;
}

const scan_variant VARIANT(isobit_scan) = {earlier, share_earlier, common};
