/* The coded kinds without strips of their own. The text that defines them splits their stored rows
 * into strips of plain codes and scales, and those have the kernels of a kind. */
#include "backends/cuda/kernels/linear_coded.cuh"

/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "quant/codebooks.c"
#include "quant/decode_grid.c"
#include "quant/decode_k.c"
#include "quant/decode_simple.c"
#include "quant/decode_table.c"
#include "quant/decode_ternary.c"
/* NOLINTEND(bugprone-suspicious-include) */

template <int STRIDE> INLINE segment split_segment(run_reader<STRIDE> run, int s) {
    segment it;
    EACH(w, 8) it.word(w) = run.word(SEGMENT * s + 4 * w);
    EACH(g, 2) it.of.group[g] = {__uint_as_float(run.word(LINEAR_RUN + 8 * s + 4 * g)), 0};
    return it;
}

DEFINE_KERNELS(split_16, SPLIT_RUN_WORDS, 2, false, 0) { return split_segment(run, s); }
DEFINE_KERNELS(split_32, SPLIT_RUN_WORDS, 1, false, 0) { return split_segment(run, s); }

#define OR_IS(name) || LISTED == LISTED_##name
template <int LISTED> constexpr bool has_strips = false ISOBIT_STRIP_KINDS(OR_IS);

/* Value i of a stored run. */
INLINE weight weight_of(int listed_kind, const uint8_t *run, unsigned i) {
#define SPLIT(kind, values, bytes, group, has_offset, begin, end)                                  \
    static_assert(has_strips<LISTED_##kind> || !(has_offset), "the split form has no offsets");    \
    if (!has_strips<LISTED_##kind> && listed_kind == LISTED_##kind)                                \
        return weight_##kind(run + i / (values) * (bytes), (int)(i % (values)));
    ISOBIT_CODED_KINDS(SPLIT)
    return {};
}

/* A block takes one run of a strip, and a thread 16 values. */
KERNEL(linear_split, LINEAR_THREADS, 4, linear_convert_args) {
    unsigned runs = (unsigned)divide_up(args.k, LINEAR_RUN), run = blockIdx.x % runs;
    unsigned lane = threadIdx.x % STRIP_ROWS, first = threadIdx.x / STRIP_ROWS * 16;
    int64_t row = (int64_t)(blockIdx.x / runs) * STRIP_ROWS + lane;
    uint32_t *to = (uint32_t *)args.to + (int64_t)blockIdx.x * SPLIT_RUN_WORDS * STRIP_ROWS + lane;
    const uint8_t *from = (const uint8_t *)args.from + row * args.row_bytes + run * args.run_bytes;
    bool exists = row < args.n && (int64_t)run * LINEAR_RUN + first < args.k;
    weight it = {};
    uint32_t word = 0;
    KEEP_ROLLED
    for (unsigned i = first; i < first + 16; i++) {
        if (exists) it = weight_of((int)args.listed_kind, from, i);
        word = word >> 8 | (uint32_t)it.code << 24;
        if (i % 4 == 3) to[i / 4 * STRIP_ROWS] = word;
    }
    to[(LINEAR_RUN / 4 + first / 16) * STRIP_ROWS] = __float_as_uint(it.scale);
}
