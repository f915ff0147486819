/* Kinds whose codes choose 4 or 8 values at once, as a row of a grid. Four rows are looked up
 * together: `rows[0]` has the first and third in its halves, and `rows[1]` the others. */
#include "backends/simd/linear/grid.h"
#include "backends/simd/linear/unpack.h"
#include "quant/codebooks.h"

INLINE void split_indices(vword bytes, vword rows[2]) {
    rows[0] = bytes & 0x00FF00FF, rows[1] = bytes >> 8 & 0x00FF00FF;
}

/* Index r gets the `count` bits from bit `first + r * step` of `high`, above its byte. */
INLINE void add_high_bits(vword high, int first, int step, int count, vword rows[2]) {
    UNROLL(r, 4) {
        int from = first + (int)r * step, to = 8 + (int)r / 2 * 16;
        vword moved = from > to ? high >> (from - to) : high << (to - from);
        rows[r % 2] |= moved & ((1U << count) - 1) << to;
    }
}

INLINE void store_rows(const isobit_grid *grid, int64_t count, vword rows[2], vword to[2]) {
    find_rows(grid->rows, count, rows);
    to[0] = rows[0], to[1] = rows[1];
}

INLINE void expand_eights(vword levels, unpacked *w) {
    UNROLL(j, SEGMENT_WORDS) {
        w->codes[j] = two_bit_levels(levels, w->found->pairs[j / 2 % 2], j / 4 * 2 + j % 2);
    }
}

/* Each byte of `signs` serves eight codes. Negating a flipped code gives the flipped negative. */
INLINE void apply_signs(vword signs, unpacked *w) {
    UNROLL(j, SEGMENT_WORDS) {
        w->codes[j] = vnegate_bytes(w->codes[j], vpick_bytes(signs, BYTES_OF((uint32_t)j / 2)),
                                    0x08040201U << j % 2 * 4);
    }
}

INLINE void expand_signed_eights(const isobit_grid *grid, vword signs, unpacked *w) {
    expand_eights(vtable(grid->levels) ^ WIDE_FLIP, w);
    apply_signs(signs, w);
}

INLINE void expand_signed_fours(const isobit_grid *grid, vword signs, unpacked *w) {
    UNROLL(j, SEGMENT_WORDS) {
        vword nibbles = nibbles_of(w->found->pairs[j / 4 * 2 + j % 2], j / 2 % 2);
        w->codes[j] = vlookup(vtable(grid->levels) ^ WIDE_FLIP,
                              vpick_bytes(nibbles, 0x03010200) & BYTES_OF(15));
    }
    apply_signs(signs, w);
}

/* Seven signs in each byte get an eighth that makes the number of minus signs even. */
INLINE vword with_parity(vword signs) {
    static const uint8_t odd[16] = {0, 128, 128, 0, 128, 0, 0, 128, 128, 0, 0, 128, 0, 128, 128, 0};
    return signs | vlookup(vtable(odd), (signs ^ signs >> 4) & BYTES_OF(15));
}

INLINE vword signs_of_word(vword word) {
    vword halves = vchoose(0xFFFF, word, word << 2);
    return with_parity(vchoose(0x00FF00FF, halves, halves << 1) & BYTES_OF(0x7F));
}

/* Both products are exact, so their order is free. */
INLINE vec odd_scale(vec block_scale, vword scale, float unit) {
    return block_scale * vfma(vfloat(scale), vsplat(2 * unit), vsplat(unit));
}

/* A word that starts with the segment's `width` bits of a field. */
INLINE vword share_of(blocks b, int64_t field, int64_t width, int64_t segment) {
    uint64_t bit = (uint64_t)(width * segment);
    return word_at(b, field + (int64_t)(bit / 32 * 4)) >> (int)(bit % 32);
}

INLINE void unpack_half_scales(blocks b, int64_t field, int64_t segment, unpacked *w) {
    UNROLL(g, 2) {
        w->scale[g] =
            odd_scale(f16_at(b, 0), vbits(share_of(b, field, 8, segment), 4 * g, 4), 0.125F);
    }
}

INLINE void find_IQ2_XXS(blocks b, int64_t segment, found_rows *found) {
    vword rows[2];
    split_indices(word_at(b, 2 + 8 * segment), rows);
    store_rows(&isobit_iq2_xxs_grid, 256, rows, found->pairs);
}

TUNE_GRID_KIND(IQ2_XXS, wide) {
    vword word = word_at(b, 6 + 8 * segment);
    expand_signed_eights(&isobit_iq2_xxs_grid, signs_of_word(word), w);
    w->scale[0] = odd_scale(f16_at(b, 0), word >> 28, 0.125F);
}

/* The signs follow the rows in `found`. */
INLINE void find_IQ2_XS(blocks b, int64_t segment, found_rows *found) {
    vword first = word_at(b, 2 + 8 * segment), second = word_at(b, 6 + 8 * segment);
    vword even = vchoose(0xFFFF, first, second << 16), odd = vchoose(0xFFFF, first >> 16, second);
    vword rows[2] = {even & 0x01FF01FF, odd & 0x01FF01FF};
    store_rows(&isobit_iq2_xs_grid, 512, rows, found->pairs);
    found->pairs[2] = with_parity(vchoose(0x00FF00FF, even >> 9, odd >> 1) & BYTES_OF(0x7F));
}

TUNE_GRID_KIND(IQ2_XS, wide_halves) {
    expand_signed_eights(&isobit_iq2_xs_grid, w->found->pairs[2], w);
    unpack_half_scales(b, 66, segment, w);
}

INLINE void find_IQ2_S(blocks b, int64_t segment, found_rows *found) {
    vword rows[2];
    split_indices(word_at(b, 2 + 4 * segment), rows);
    add_high_bits(share_of(b, 66, 8, segment), 0, 2, 2, rows);
    store_rows(&isobit_iq2_s_grid, 1024, rows, found->pairs);
}

TUNE_GRID_KIND(IQ2_S, wide_halves) {
    expand_signed_eights(&isobit_iq2_s_grid, word_at(b, 34 + 4 * segment), w);
    unpack_half_scales(b, 74, segment, w);
}

INLINE void find_IQ3_XXS(blocks b, int64_t segment, found_rows *found) {
    UNROLL(h, 2) {
        vword rows[2];
        split_indices(word_at(b, 2 + 8 * segment + 4 * h), rows);
        store_rows(&isobit_iq3_xxs_grid, 256, rows, found->pairs + 2 * h);
    }
}

TUNE_GRID_KIND(IQ3_XXS, wide) {
    vword word = word_at(b, 66 + 4 * segment);
    expand_signed_fours(&isobit_iq3_xxs_grid, signs_of_word(word), w);
    w->scale[0] = odd_scale(f16_at(b, 0), word >> 28, 0.25F);
}

INLINE void find_IQ3_S(blocks b, int64_t segment, found_rows *found) {
    UNROLL(h, 2) {
        vword rows[2];
        split_indices(word_at(b, 2 + 8 * segment + 4 * h), rows);
        add_high_bits(share_of(b, 66, 8, segment), 4 * (int)h, 1, 1, rows);
        store_rows(&isobit_iq3_s_grid, 512, rows, found->pairs + 2 * h);
    }
}

TUNE_GRID_KIND(IQ3_S, wide) {
    expand_signed_fours(&isobit_iq3_s_grid, word_at(b, 74 + 4 * segment), w);
    w->scale[0] = odd_scale(f16_at(b, 0), share_of(b, 106, 4, segment) & 15, 1);
}

/* The IQ1 kinds' codes count eighths. These are shifted up; 2 less is shifted down. */
INLINE void expand_shifted_up(form it, unpacked *w) {
    expand_eights((vword)((vbytes)vtable(isobit_iq1_grid.levels) * 8 + (uint8_t)(it.zero + 1)), w);
}

INLINE void find_IQ1_S(blocks b, int64_t segment, found_rows *found) {
    vword rows[2];
    split_indices(word_at(b, 2 + 4 * segment), rows);
    add_high_bits(share_of(b, 34, 16, segment), 0, 3, 3, rows);
    store_rows(&isobit_iq1_grid, 2048, rows, found->pairs);
}

TUNE_GRID_KIND(IQ1_S, centred_5) {
    vword word = share_of(b, 34, 16, segment);
    expand_shifted_up(form_centred_5(), w);
    EACH_WORD(j, i, segment) w->codes[j] -= vpick_bytes(word >> 14 & 2, 0);
    w->scale[0] = odd_scale(f16_at(b, 0), vbits(word, 12, 3), 0.125F);
}

/* The block's scale follows the rows in `found`. */
INLINE void find_IQ1_M(blocks b, int64_t segment, found_rows *found) {
    vword rows[2];
    split_indices(word_at(b, 4 * segment), rows);
    add_high_bits(share_of(b, 32, 16, segment), 0, 4, 3, rows);
    store_rows(&isobit_iq1_grid, 2048, rows, found->pairs);
    vword tops = (word_at(b, 48) >> 12 & 0x000F000F) | (word_at(b, 52) >> 4 & 0x0F000F00);
    found->pairs[2] = (vword)vwiden_f16(tops | tops >> 12);
}

TUNE_GRID_KIND(IQ1_M, centred_halves) {
    expand_shifted_up(form_centred_halves(), w);
    vword down = nibbles_of(share_of(b, 32, 16, segment), 0) >> 2 & BYTES_OF(2);
    EACH_WORD(j, i, segment)
    w->codes[j] -= vpick_bytes(down, BYTES_OF((uint32_t)(j / 4 + j / 2 % 2 * 2)));
    vec block_scale = (vec)w->found->pairs[2];
    vword scales = share_of(b, 48, 16, segment >> 1) >> (int)(segment & 1) * 6;
    UNROLL(g, 2) {
        w->scale[g] = odd_scale(block_scale, vbits(scales, 3 * g, 3), 0.125F);
    }
}
