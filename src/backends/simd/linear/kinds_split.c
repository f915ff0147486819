/* The kinds without kernels of their own, once their definition has split them into segments. None
 * of them has offsets. */
#include "backends/simd/linear/unpack.h"

enum {
    SPLIT_VALUES = SEGMENT,
    SPLIT_BYTES = sizeof(isobit_segment),
    SPLIT_BEGIN = 0,
    SPLIT_END = SPLIT_BYTES,
    SPLIT_HALVES_VALUES = SPLIT_VALUES,
    SPLIT_HALVES_BYTES = SPLIT_BYTES,
    SPLIT_HALVES_BEGIN = SPLIT_BEGIN,
    SPLIT_HALVES_END = SPLIT_END
};

TUNE_KIND(SPLIT, wide) {
    EACH_WORD(j, i, segment) w->codes[j] = word_at(b, i);
    UNROLL(g, 2) {
        w->scale[g] = (vec)word_at(b, (int64_t)offsetof(isobit_segment, scale) + 4 * g);
    }
}

TUNE_KIND(SPLIT_HALVES, wide_halves) { unpack_SPLIT(b, segment, w); }
