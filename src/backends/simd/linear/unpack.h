/* What a tuned kind is written with. It is one function that unpacks a segment of a vector of rows,
 * in the terms of its definition in src/quant; its kernels are generated from that. */
#ifndef ISOBIT_SIMD_LINEAR_UNPACK_H
#define ISOBIT_SIMD_LINEAR_UNPACK_H

#include "backends/simd/linear/gather.h"

/* A block of a panel, and the first of the rows that a vector holds. */
typedef struct blocks {
    const uint8_t *bytes;
    int64_t lane;
} blocks;

/* What a kind looks up for a segment, before it unpacks it. */
typedef struct found_rows {
    vword pairs[4]; /* as kinds_grid.c has them */
} found_rows;

typedef struct unpacked {
    const found_rows *found;
    vword codes[SEGMENT_WORDS];
    vec scale[2], offset[2];
} unpacked;

/* Offsets are those of the stored block. */
INLINE vword word_at(blocks b, int64_t offset) {
    return vload_words(b.bytes + PANEL_ROWS * offset + 4 * b.lane);
}
INLINE const uint8_t *halves_at(blocks b, int64_t offset) {
    return b.bytes + PANEL_ROWS * offset + 2 * b.lane;
}
INLINE vec f16_at(blocks b, int64_t offset) { return vload_f16(halves_at(b, offset)); }

/* The `count` bits from bit `first` of each lane, as a number. */
INLINE vword vbits(vword v, int64_t first, int count) {
    return first + count == 32 ? v >> (int)first : v >> (int)first & ((1U << count) - 1);
}

/* The `count` bits from bit `from` of each byte, moved to bit `to`. The mask comes first, since x86
 * can apply it as it loads. */
INLINE vword byte_bits(vword v, int64_t from, int count, int to) {
    vword kept = v & BYTES_OF(((1U << count) - 1) << from);
    return from >= to ? kept >> (int)(from - to) : kept << (int)(to - from);
}

/* Codes i to i + 3 of a field that is dealt as in quant/decode.h, each moved to bit `to`. */
INLINE vword vdealt(blocks b, int64_t field, int width, int64_t run, int64_t i, int to) {
    int64_t per_byte = 8 / width;
    return byte_bits(word_at(b, field + i / (run * per_byte) * run + i % run),
                     i / run % per_byte * width, width, to);
}

/* Nibbles 0, 2, 1 and 3 of one half of each word, in the low bits of its four bytes. */
INLINE vword nibbles_of(vword v, int64_t half) {
    return half ? vchoose(0xFFFF, v >> 16, v >> 4) : vchoose(0xFFFF, v, v << 12);
}

/* The four 2-bit fields of one byte of each word, each choosing among the first four levels. */
INLINE vword two_bit_levels(vword levels, vword v, int64_t byte) {
    static const uint8_t either_field[16] = {0, 1, 2, 3, [4] = 1, [8] = 2, [12] = 3};
    vword doubled = vpick_bytes(nibbles_of(v, byte / 2), 0x02020000 + BYTES_OF((uint32_t)byte % 2));
    return vlookup(vlookup(levels, vtable(either_field)), doubled & 0x0C030C03);
}

#define EACH_WORD(w, i, segment)                                                                   \
    FULL_UNROLL for (int64_t w = 0, (i) = SEGMENT * (segment); (w) < SEGMENT_WORDS; (w)++, (i) += 4)

/* The vectors of a panel go word by word, so that they share each broadcast of x. */
INLINE void add_segment(form it, const unpacked w[PANEL_VECTORS], const isobit_activation *x,
                        vec *chains) {
    vec sum[PANEL_VECTORS] = {0};
    int64_t words = it.group / 4, parts = SPLITS_SUMS && it.group == SEGMENT ? 2 : 1;
    UNROLL(g, SEGMENT / it.group) {
        vword sums[PANEL_VECTORS][2] = {0};
        UNROLL(i, words) {
            vword factor = vsplat_word(x->codes + 4 * (g * words + i));
            UNROLL(v, PANEL_VECTORS) {
                vword codes = w[v].codes[g * words + i], *part = &sums[v][i % parts];
                *part = dot_add(it, i ? *part : dot_start(it, x, g), codes, operand_of(it, codes),
                                factor, i == 0);
                PIN(*part);
            }
        }
        UNROLL(v, PANEL_VECTORS) {
            sum[v] =
                add_group(it, g, sum[v], sums[v][0] + sums[v][1], w[v].scale[g], w[v].offset[g], x);
        }
    }
    vec scale = vsplat(x->scale);
    UNROLL(v, PANEL_VECTORS) {
        chains[v] = vfma(sum[v], scale, chains[v]);
    }
}

INLINE void stage_segment(form it, const unpacked *w, int64_t v, staged_segment *to) {
    UNROLL(i, SEGMENT_WORDS) {
        to->codes[i][v] = w->codes[i];
        if (NEEDS_OPERAND(it)) to->operands[i][v] = operand_of(it, w->codes[i]);
    }
    UNROLL(g, SEGMENT / it.group) {
        to->scale[g][v] = w->scale[g];
        if (it.offset) to->offset[g][v] = w->offset[g];
    }
}

typedef void unpack_fn(blocks b, int64_t segment, unpacked *w);
typedef void find_fn(blocks b, int64_t segment, found_rows *found);

/* A kind, as its kernels are generated. They loop over `unrolled` of a block's segments at a time.
 */
typedef struct recipe {
    form form;
    int64_t segments, unrolled, bytes;
} recipe;

/* Follow it with a statement, to run for each segment s of a block. */
#define EACH_SEGMENT(s, kind)                                                                      \
    KEEP_ROLLED for (int64_t outer = 0; outer < (kind).segments; outer += (kind).unrolled)         \
        FULL_UNROLL for (int64_t inner = 0, (s) = outer; inner < (kind).unrolled; inner++, (s)++)

/* With a loop to themselves, look-ups overlap: the steps that wait for them do not crowd the CPU.
 */
INLINE void find_block(recipe kind, find_fn *find, blocks b, found_rows found[RUN_SEGMENTS]) {
    if (!find) return;
    KEEP_ROLLED
    for (int64_t s = 0; s < kind.segments; s++) find(b, s, &found[s]);
}

INLINE void one_row(recipe kind, find_fn *find, unpack_fn *unpack, const bundle *all,
                    const isobit_activation *x, float *totals) {
    const int64_t share = PANEL_ROWS * kind.bytes / kind.segments;
    const span *spans = all->spans, *last = spans + all->count;
    const int64_t x_step = all->successive ? RUN_SEGMENTS : 0;
    int64_t at = 0;
    for (int64_t left = spans->terms; left > 0; left -= ISOBIT_RUN) {
        vec chains[STREAMS * PANEL_VECTORS];
        UNROLL(v, STREAMS * PANEL_VECTORS) {
            chains[v] = vzero();
        }
        const isobit_activation *end = x + isobit_min(left, ISOBIT_RUN) / SEGMENT;
        KEEP_ROLLED
        for (; x < end; x += kind.segments, at += PANEL_ROWS * kind.bytes) {
            found_rows found[STREAMS * PANEL_VECTORS][RUN_SEGMENTS];
            for (int64_t i = 0; find && i < all->count * PANEL_VECTORS; i++)
                find_block(kind, find,
                           (blocks){spans[i / PANEL_VECTORS].bytes + at, i % PANEL_VECTORS * LANES},
                           found[i]);
            EACH_SEGMENT(s, kind) {
                const span *panel = spans;
                const isobit_activation *own = x + s;
                vec *chain = chains;
                KEEP_ROLLED
                do {
                    fetch(panel->ahead + at + s * share, share);
                    unpacked w[PANEL_VECTORS] = {0};
                    UNROLL(v, PANEL_VECTORS) {
                        w[v].found = &found[chain - chains + v][s];
                        unpack((blocks){panel->bytes + at, v * LANES}, s, &w[v]);
                    }
                    add_segment(kind.form, w, own, chain);
                    ADVANCE(chain, PANEL_VECTORS);
                    own += x_step;
                } while (++panel < last);
            }
        }
        add_bundle_sums(all, chains, totals);
    }
}

INLINE void stage(recipe kind, find_fn *find, unpack_fn *unpack, span at, int64_t first,
                  staged_segment *to) {
    const int64_t share = LANES * kind.bytes / kind.segments;
    KEEP_ROLLED
    for (; at.terms > 0; at.terms -= kind.segments * SEGMENT, to += kind.segments) {
        KEEP_ROLLED
        for (int64_t v = 0; v < PANEL_VECTORS; v++, at.ahead += LANES * kind.bytes) {
            found_rows found[RUN_SEGMENTS];
            find_block(kind, find, (blocks){at.bytes, v * LANES}, found);
            EACH_SEGMENT(s, kind) {
                fetch(at.ahead + s * share, share);
                unpacked w = {.found = &found[s]};
                unpack((blocks){at.bytes, v * LANES}, s, &w);
                stage_segment(kind.form, &w, first + v, to + s);
            }
        }
        at.bytes += PANEL_ROWS * kind.bytes;
    }
}

/* Follow one with the body of an unpack_fn. A long kind's `segment` is no constant, which keeps
 * its kernels small. A grid kind is a long one with a find_fn. */
#define TUNE_KIND(kind, name) DEFINE_KERNELS(kind, name, kind##_VALUES / SEGMENT, NULL)
#define TUNE_LONG_KIND(kind, name) DEFINE_KERNELS(kind, name, 1, NULL)
#define TUNE_GRID_KIND(kind, name) DEFINE_KERNELS(kind, name, 1, find_##kind)

#define DEFINE_KERNELS(kind, name, unrolled, find)                                                 \
    INLINE unpack_fn unpack_##kind;                                                                \
    INLINE recipe recipe_##kind(void) {                                                            \
        return (recipe){form_##name(), kind##_VALUES / SEGMENT, unrolled, kind##_BYTES};           \
    }                                                                                              \
    static void gather_##kind(const uint8_t *rows, int64_t row_bytes, int64_t count,               \
                              uint8_t *panel) {                                                    \
        gather_blocks(kind##_BYTES, kind##_BEGIN, kind##_END, rows, row_bytes, count, panel);      \
    }                                                                                              \
    static void one_row_##kind(const bundle *w, const isobit_activation *x, float *totals) {       \
        one_row(recipe_##kind(), find, unpack_##kind, w, x, totals);                               \
    }                                                                                              \
    static void stage_##kind(const span *w, int64_t first, staged_segment *to) {                   \
        stage(recipe_##kind(), find, unpack_##kind, *w, first, to);                                \
    }                                                                                              \
    const kind_kernels KERNELS_OF(kind) = {form_##name, gather_##kind, one_row_##kind,             \
                                           stage_##kind, VARIANT(isobit_linear_tiles_##name)};     \
    INLINE void unpack_##kind(blocks b, int64_t segment, unpacked *w)

#endif
