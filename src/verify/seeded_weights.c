#include "verify/seeded_weights.h"

#include <math.h>

#include "verify/seeded.h"

static bool is_moderate(const isobit_kind_entry *kind, const uint8_t *block) {
    float values[256], peak = 0;
    isobit_dequantize(kind->id, block, 1, kind->block_values, values);
    for (int64_t i = 0; i < kind->block_values; i++) {
        if (!isfinite(values[i])) return false;
        if (fabsf(values[i]) > peak) peak = fabsf(values[i]);
    }
    bool integers = kind->id >= ISOBIT_KIND_I8 && kind->id <= ISOBIT_KIND_I64;
    return integers || (peak > 0x1p-10F && peak < 0x1p12F);
}

void seeded_weights(isobit_kind kind, uint64_t seed, int64_t values, uint8_t *blocks) {
    const isobit_kind_entry *entry = isobit_find_kind(kind);
    int64_t drawn = 0;
    for (; values > 0; values -= entry->block_values, blocks += entry->block_bytes) {
        do {
            uint64_t bits = 0;
            for (int64_t i = 0; i < entry->block_bytes; i++, bits >>= 8) {
                if (i % 8 == 0) bits = seeded_bits(seed, drawn++);
                blocks[i] = (uint8_t)bits;
            }
        } while (!is_moderate(entry, blocks));
    }
}
