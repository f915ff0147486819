/* Quantizes activations, to the reference's codes. */
#include "backends/simd/linear/steps.h"

#define MAGNITUDE_BITS 0x7FFFFFFFU
#define INFINITY_BITS 0x7F800000U

/* Each instruction set provides:
 *   - peak_bits(x): the largest magnitude of a segment, by its bits, so that a NaN is the largest
 *   - encode(x, factor, codes, pairs): pairs[h][p] sums half h's codes i with i / 2 % 2 = p */
#ifdef __aarch64__
INLINE uint32_t peak_bits(const real *x) {
    uint32x4_t peak = vdupq_n_u32(0);
    UNROLL_BY(i, SEGMENT, LANES) {
        peak = vmaxq_u32(peak, (uint32x4_t)vabs(vload(x + i)));
    }
    return vmaxvq_u32(peak);
}

INLINE void encode(const real *x, float factor, int8_t *codes, int16_t pairs[2][2]) {
    UNROLL(h, 2) {
        int16x4_t quarters[4];
        UNROLL(i, 4) {
            quarters[i] = vmovn_s32(vcvtnq_s32_f32(vload(x + 16 * h + 4 * i) * vsplat(factor)));
        }
        int8x16_t bytes = vcombine_s8(vmovn_s16(vcombine_s16(quarters[0], quarters[1])),
                                      vmovn_s16(vcombine_s16(quarters[2], quarters[3])));
        vst1q_s8(codes + 16 * h, bytes);
        int16x4_t sums = quarters[0] + quarters[1] + quarters[2] + quarters[3];
        sums = vpadd_s16(sums, sums);
        pairs[h][0] = sums[0], pairs[h][1] = sums[1];
    }
}
#else
INLINE uint32_t peak_bits(const real *x) {
    __m256i peak = _mm256_setzero_si256();
    UNROLL_BY(i, SEGMENT, 8) {
        peak = _mm256_max_epu32(peak, _mm256_loadu_si256((const void *)(x + i)) &
                                          _mm256_set1_epi32(MAGNITUDE_BITS));
    }
    __m128i four = _mm_max_epu32(_mm256_castsi256_si128(peak), _mm256_extracti128_si256(peak, 1));
    __m128i two = _mm_max_epu32(four, _mm_shuffle_epi32(four, 0x4E));
    return (uint32_t)_mm_cvtsi128_si32(_mm_max_epu32(two, _mm_shuffle_epi32(two, 0xB1)));
}

INLINE void encode(const real *x, float factor, int8_t *codes, int16_t pairs[2][2]) {
    __m256i words[4];
    UNROLL(i, 4) {
        words[i] = _mm256_cvtps_epi32(_mm256_loadu_ps(x + 8 * i) * _mm256_set1_ps(factor));
    }
    __m256i bytes = _mm256_packs_epi16(_mm256_packs_epi32(words[0], words[1]),
                                       _mm256_packs_epi32(words[2], words[3]));
    bytes = _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
    _mm256_storeu_si256((void *)codes, bytes);
    __m256i sums = _mm256_maddubs_epi16(_mm256_set1_epi8(1), bytes);
    sums = _mm256_add_epi16(sums, _mm256_shuffle_epi32(sums, 0x4E));
    sums = _mm256_add_epi16(sums, _mm256_shuffle_epi32(sums, 0xB1));
    _mm_storeu_si32(pairs[0], _mm256_castsi256_si128(sums));
    _mm_storeu_si32(pairs[1], _mm256_extracti128_si256(sums, 1));
}
#endif

INLINE void quantize_segment(const real *x, isobit_activation *q) {
    uint32_t bits = peak_bits(x);
    float peak = 0;
    memcpy(&peak, &bits, sizeof peak);
    if (bits >= INFINITY_BITS || peak < SMALLEST_PEAK) {
        *q = (isobit_activation){.scale = bits >= INFINITY_BITS ? REAL_NAN : 0};
        return;
    }
    int16_t pairs[2][2];
    encode(x, 127 / peak, q->codes, pairs);
    q->scale = peak / 127;
    q->sum = (float)(pairs[0][0] + pairs[0][1] + pairs[1][0] + pairs[1][1]);
    UNROLL(i, 2) {
        q->half_sums[i] = (float)(pairs[i][0] + pairs[i][1]);
        q->whole_start[i] = (int16_t)(-16 * (pairs[0][i] + pairs[1][i]));
        UNROLL(p, 2) {
            q->half_starts[i][p] = (int16_t)(-32 * pairs[i][p]);
        }
    }
    q->unused = 0;
}

void quantize_row(const char *x, int64_t k, int64_t m, isobit_activation *to) {
    for (int64_t start = 0; start < k; start += ISOBIT_RUN, to += m * RUN_SEGMENTS)
        for (int64_t i = 0; i < RUN_SEGMENTS && start + i * SEGMENT < k; i++)
            quantize_segment((const real *)x + start + i * SEGMENT, to + i);
}
