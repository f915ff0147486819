/* Kinds that store one number each. Wider ones round to nearest. */
#include "quant/decode.h"

#define DEFINE_PLAIN(kind, type, widen)                                                            \
    void isobit_widen_##kind(const uint8_t *restrict blocks, int64_t count,                        \
                             float *restrict values) {                                             \
        for (int64_t i = 0; i < count; i++) {                                                      \
            type number;                                                                           \
            memcpy(&number, blocks + i * kind##_BYTES, sizeof number);                             \
            values[i] = widen(number);                                                             \
        }                                                                                          \
    }

DEFINE_PLAIN(F32, float, (float))
DEFINE_PLAIN(F64, double, (float))
DEFINE_PLAIN(I8, int8_t, (float))
DEFINE_PLAIN(I16, int16_t, (float))
DEFINE_PLAIN(I32, int32_t, (float))
DEFINE_PLAIN(I64, int64_t, (float))
DEFINE_PLAIN(F16, uint16_t, f16_to_float)
DEFINE_PLAIN(BF16, uint16_t, bf16_to_float)
