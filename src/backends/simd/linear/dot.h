/* The sum over a segment, for a vector of rows of W against one row of x. */
#ifndef ISOBIT_SIMD_LINEAR_DOT_H
#define ISOBIT_SIMD_LINEAR_DOT_H

#include "backends/simd/linear/words.h"
#include "quant/linear.h"

#define SEGMENT_WORDS (SEGMENT / 4)

/* Kinds whose codes can be multiplied in the same way have the same form. Codes are unsigned, and
 * `zero` stands for 0; but `wide` ones fill a signed byte, with the bits of WIDE_FLIP inverted.
 *
 * Before VNNI, x86 adds products in 16 bits. A group's sum may wrap around on the way, and comes
 * out right if its end fits. For that, `pivot` is taken off each code, by starting from -pivot
 * times the sum of x. */
typedef struct form {
    int group, zero, pivot;
    bool offset, wide;
} form;

/* Name, group, zero, pivot, offset, wide. A pivot is 16 for groups of 32, or 32 for groups of 16.
 */
#define FORMS(X)                                                                                   \
    X(centred_2, 32, 1, 0, false, false)                                                           \
    X(centred_4, 32, 8, 0, false, false)                                                           \
    X(offset_4, 32, 0, 0, true, false)                                                             \
    X(centred_5, 32, 16, 16, false, false)                                                         \
    X(offset_5, 32, 0, 16, true, false)                                                            \
    X(centred_halves, 16, 32, 32, false, false)                                                    \
    X(offset_halves, 16, 0, 0, true, false)                                                        \
    X(wide, 32, 0, 0, false, true)                                                                 \
    X(wide_halves, 16, 0, 0, false, true)

#define DEFINE_FORM(name, ...)                                                                     \
    INLINE form form_##name(void) { return (form){__VA_ARGS__}; }
FORMS(DEFINE_FORM)
#undef DEFINE_FORM

/* Each instruction set provides:
 *   - operand_of(form, codes): what dot_add takes beside the codes themselves
 *   - dot_add(form, sums, codes, operand, x, first): adds four products to each lane; with `first`
 *     and a start of zero, it may ignore `sums`
 *   - dot_start(form, x, g), dot_end(form, sums): around the words of group g
 *   - excess(form): by how much the codes that it multiplied were too large
 *   - SPLITS_SUMS: whether eight steps in a row are slow enough to be worth two sums
 *   - NEEDS_OPERAND(form): whether that differs from the codes */
#if defined(__aarch64__)
#define WIDE_FLIP 0U
#define SPLITS_SUMS false
#define NEEDS_OPERAND(it) false
INLINE vword operand_of(form it, vword codes) { return (void)it, codes; }
INLINE vword dot_start(form it, const isobit_activation *x, int64_t g) {
    return (void)it, (void)x, (void)g, (vword){0};
}
INLINE vword dot_end(form it, vword sums) { return (void)it, sums; }
INLINE int excess(form it) { return it.zero; }

INLINE vword dot_add(form it, vword sums, vword codes, vword operand, vword x, bool first) {
    (void)it, (void)operand, (void)first;
    int8x16_t a = (int8x16_t)codes, b = (int8x16_t)x;
#ifdef __ARM_FEATURE_DOTPROD
    return (vword)vdotq_s32((int32x4_t)sums, a, b);
#else /* a pair fits in 16 bits, since x has no -128 */
    int16x8_t pairs = vpaddq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b));
    return (vword)vpadalq_s16((int32x4_t)sums, pairs);
#endif
}
#elif defined(__AVX512VNNI__)
#define WIDE_FLIP BYTES_OF(0x80) /* which makes them unsigned */
#define SPLITS_SUMS true
#define NEEDS_OPERAND(it) false
INLINE vword operand_of(form it, vword codes) { return (void)it, codes; }

/* Starting from -zero times the sum of x costs one step for each row, and none for each vector. */
INLINE vword dot_start(form it, const isobit_activation *x, int64_t g) {
    int zero = it.wide ? 128 : it.zero, unit = it.group == SEGMENT ? 16 : 32;
    if (!zero) return (vword){0};
    vword pairs = vsplat_word(it.group == SEGMENT ? x->whole_start : x->half_starts[g]);
    vnative times = _mm512_set1_epi16((short)(zero < unit ? 1 : zero / unit));
    vint start = (vint)_mm512_madd_epi16((vnative)pairs, times);
    return (vword)(zero < unit ? start >> __builtin_ctz(unit / zero) : start);
}

INLINE vword dot_end(form it, vword sums) { return (void)it, sums; }
INLINE int excess(form it) { return (void)it, 0; }

INLINE vword dot_add(form it, vword sums, vword codes, vword operand, vword x, bool first) {
    (void)it, (void)codes, (void)first;
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(operand), "v"(x)); /* as vfma, and why */
    return sums;
}
#else
#define WIDE_FLIP 0U
#define SPLITS_SUMS false
#define NEEDS_OPERAND(it) (it).wide

/* The multiplication takes one unsigned factor and saturates each pair. So a wide code gives its
 * sign to x, which has no -128, and pairs stay within 2 * 128 * 127. */
INLINE vword operand_of(form it, vword codes) {
    return it.wide ? (vword)INTEGER(abs_epi8)((vnative)codes) : codes;
}

INLINE vnative with_signs_of(vnative codes, vnative x) {
#ifdef __AVX512F__
    return _mm512_mask_sub_epi8(x, _mm512_movepi8_mask(codes), _mm512_setzero_si512(), x);
#else
    return _mm256_sign_epi8(x, codes);
#endif
}

INLINE vword add_pairs(vnative pairs) {
    return (vword)INTEGER(madd_epi16)(pairs, INTEGER(set1_epi16)(1));
}

INLINE vword dot_start(form it, const isobit_activation *x, int64_t g) {
    if (!it.pivot) return (vword){0};
    return vsplat_word(it.group == SEGMENT ? x->whole_start : x->half_starts[g]);
}

INLINE vword dot_add(form it, vword sums, vword codes, vword operand, vword x, bool first) {
    vnative factor = it.wide ? with_signs_of((vnative)codes, (vnative)x) : (vnative)x;
    vnative pairs = INTEGER(maddubs_epi16)((vnative)operand, factor);
    if (it.wide) return first ? add_pairs(pairs) : sums + add_pairs(pairs);
    return (vword)(first && !it.pivot ? pairs : INTEGER(add_epi16)((vnative)sums, pairs));
}

INLINE vword dot_end(form it, vword sums) { return it.wide ? sums : add_pairs((vnative)sums); }
INLINE int excess(form it) { return it.zero - it.pivot; }
#endif

/* The reference's step for group g. Taking off the excess is exact, as all is below 2^24. */
INLINE vec add_group(form it, int64_t g, vec sum, vword sums, vec scale, vec offset,
                     const isobit_activation *x) {
    vec products = vfloat(dot_end(it, sums));
    vec codes = vsplat(it.group == SEGMENT ? x->sum : x->half_sums[g]);
    if (excess(it)) products = vfma(vsplat((float)-excess(it)), codes, products);
    if (g == 0)
        sum = scale * products;
    else
        sum = vfma(scale, products, sum);
    return it.offset ? vfma(offset, codes, sum) : sum;
}

#endif
