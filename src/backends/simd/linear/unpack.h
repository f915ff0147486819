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

typedef struct unpacked {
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

#define EACH_WORD(w, i, segment)                                                                   \
    FULL_UNROLL for (int64_t w = 0, (i) = SEGMENT * (segment); (w) < SEGMENT_WORDS; (w)++, (i) += 4)

/* The vectors of a panel go word by word, so that they share each broadcast of x. */
INLINE void add_segment(form it, const unpacked w[PANEL_VECTORS], const isobit_activation *x,
                        vec *chains) {
    vec sum[PANEL_VECTORS] = {0};
    int64_t words = it.group / 4;
    UNROLL(g, SEGMENT / it.group) {
        vword sums[PANEL_VECTORS];
        UNROLL(i, words) {
            vword factor = vsplat_word(x->codes + 4 * (g * words + i));
            UNROLL(v, PANEL_VECTORS) {
                vword codes = w[v].codes[g * words + i];
                sums[v] = dot_add(it, i ? sums[v] : dot_start(it, x, g), codes,
                                  operand_of(it, codes), factor, i == 0);
                PIN(sums[v]);
            }
        }
        UNROLL(v, PANEL_VECTORS) {
            sum[v] = add_group(it, g, sum[v], sums[v], w[v].scale[g], w[v].offset[g], x);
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

INLINE void one_row(form it, int64_t segments, int64_t bytes, unpack_fn *unpack, const bundle *all,
                    const isobit_activation *x, float *totals) {
    const int64_t share = PANEL_ROWS * bytes / segments;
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
        for (; x < end; x += segments, at += PANEL_ROWS * bytes) {
            UNROLL(s, segments) {
                const span *panel = spans;
                const isobit_activation *own = x + s;
                vec *chain = chains;
                KEEP_ROLLED
                do {
                    fetch(panel->ahead + at + s * share, share);
                    unpacked w[PANEL_VECTORS] = {0};
                    UNROLL(v, PANEL_VECTORS) {
                        unpack((blocks){panel->bytes + at, v * LANES}, s, &w[v]);
                    }
                    add_segment(it, w, own, chain);
                    ADVANCE(chain, PANEL_VECTORS);
                    own += x_step;
                } while (++panel < last);
            }
        }
        add_bundle_sums(all, chains, totals);
    }
}

INLINE void stage(form it, int64_t segments, int64_t bytes, unpack_fn *unpack, span at,
                  int64_t first, staged_segment *to) {
    KEEP_ROLLED
    for (; at.terms > 0; at.terms -= segments * SEGMENT, to += segments) {
        KEEP_ROLLED
        for (int64_t v = 0; v < PANEL_VECTORS; v++, at.ahead += LANES * bytes) {
            UNROLL(s, segments) {
                fetch(at.ahead + s * LANES * bytes / segments, LANES * bytes / segments);
                unpacked w = {0};
                unpack((blocks){at.bytes, v * LANES}, s, &w);
                stage_segment(it, &w, first + v, to + s);
            }
        }
        at.bytes += PANEL_ROWS * bytes;
    }
}

/* Follow it with the body of an unpack_fn. */
#define TUNE_KIND(kind, name)                                                                      \
    INLINE unpack_fn unpack_##kind;                                                                \
    static void gather_##kind(const uint8_t *rows, int64_t row_bytes, int64_t count,               \
                              uint8_t *panel) {                                                    \
        gather_blocks(kind##_BYTES, kind##_BEGIN, kind##_END, rows, row_bytes, count, panel);      \
    }                                                                                              \
    static void one_row_##kind(const bundle *w, const isobit_activation *x, float *totals) {       \
        one_row(form_##name(), kind##_VALUES / SEGMENT, kind##_BYTES, unpack_##kind, w, x,         \
                totals);                                                                           \
    }                                                                                              \
    static void stage_##kind(const span *w, int64_t first, staged_segment *to) {                   \
        stage(form_##name(), kind##_VALUES / SEGMENT, kind##_BYTES, unpack_##kind, *w, first, to); \
    }                                                                                              \
    const kind_kernels KERNELS_OF(kind) = {form_##name, gather_##kind, one_row_##kind,             \
                                           stage_##kind, VARIANT(isobit_linear_tiles_##name)};     \
    INLINE void unpack_##kind(blocks b, int64_t segment, unpacked *w)

#endif
