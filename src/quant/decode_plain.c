/* Kinds that store one number each. Wider ones round to nearest. */
#include "quant/decode.h"

#define DEFINE_NUMBER(kind, type)                                                                  \
    DEFINE_KIND(kind) {                                                                            \
        type number;                                                                               \
        memcpy(&number, block, sizeof number);                                                     \
        return (float)number;                                                                      \
    }

DEFINE_NUMBER(F32, float)
DEFINE_NUMBER(F64, double)
DEFINE_NUMBER(I8, int8_t)
DEFINE_NUMBER(I16, int16_t)
DEFINE_NUMBER(I32, int32_t)
DEFINE_NUMBER(I64, int64_t)

DEFINE_KIND(F16) { return half_at(block); }

DEFINE_KIND(BF16) { return float_from_bits((uint32_t)(block[0] | block[1] << 8) << 16); }
