/* From any kind to f32. */
#include "numerics/real.h"
#include "quant/kinds.h"
#include "runtime/sizes.h"

enum { PIECE = 256 }; /* a whole number of blocks of every kind */

static void join_segment(const isobit_kind_entry *kind, const isobit_segment *segment,
                         float *restrict values) {
    for (int first = 0; first < SEGMENT; first += 16) {
        float scale = segment->scale[first / kind->group];
        float offset = kind->has_offset ? segment->offset[first / kind->group] : -0.0F;
        for (int i = first; i < first + 16; i++)
            values[i] = scale * (float)segment->codes[i] + offset;
    }
}

void isobit_decode(const isobit_kind_entry *kind, const uint8_t *blocks, int64_t count,
                   float *values) {
    for (; count > 0; count -= PIECE) {
        int64_t length = isobit_min(count, PIECE);
        if (kind->widen) {
            kind->widen(blocks, length, values);
        } else {
            isobit_segment segments[PIECE / SEGMENT];
            kind->split(blocks, length / kind->block_values, segments);
            for (int64_t i = 0; i < length / SEGMENT; i++)
                join_segment(kind, &segments[i], values + i * SEGMENT);
        }
        for (int64_t i = 0; i < length; i++) values[i] = real_canonical(values[i]);
        blocks += isobit_kind_bytes(kind, length), values += length;
    }
}
