/* f16 and bf16, to and from f32. Widening is exact. Narrowing rounds to nearest even, keeps
 * subnormals, and gives one NaN. GPU kernels compile this too. */
#ifndef ISOBIT_NUMERICS_HALF_H
#define ISOBIT_NUMERICS_HALF_H

#include <stdint.h>
#include <string.h>

#define ISOBIT_F16_OVERFLOW 65520.0F /* from here on, a number rounds to an infinite f16 */

/* Between the bits of an f32 and of a bf16, as words or vectors of words. A NaN that is narrowed
 * must have a zero among its highest six bits of payload, or rounding carries into its sign. */
#define BF16_TO_F32_BITS(bits) ((bits) << 16)
#define F32_TO_BF16_BITS(bits) (((bits) + 0x7FFF + ((bits) >> 16 & 1)) >> 16)

static inline float float_from_bits(uint32_t bits) {
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint32_t bits_of_float(float value) {
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float bf16_to_float(uint32_t bits) { return float_from_bits(BF16_TO_F32_BITS(bits)); }

static inline uint16_t float_to_bf16(float value) {
    return (uint16_t)(value != value ? 0x7FC0 : F32_TO_BF16_BITS(bits_of_float(value)));
}

/* Moved into an f32, an f16's exponent is 112 too low; that holds for subnormals too. */
static inline float f16_to_float(uint32_t bits) {
    uint32_t moved = (bits & 0x8000) << 16 | (bits & 0x7FFF) << 13;
    if ((bits & 0x7C00) == 0x7C00) return float_from_bits(moved | 0x7F800000);
    return float_from_bits(moved) * 0x1p112F;
}

/* The last place of 0.5 is that of a subnormal f16, so adding it rounds one. In a normal one, a
 * carry out of the fraction lands in the exponent. */
static inline uint16_t float_to_f16(float value) {
    uint32_t sign = bits_of_float(value) >> 16 & 0x8000, bits = bits_of_float(value) & 0x7FFFFFFF;
    float magnitude = float_from_bits(bits);
    if (value != value) return 0x7E00;
    if (magnitude >= ISOBIT_F16_OVERFLOW) return (uint16_t)(sign | 0x7C00);
    if (magnitude < 0x1p-14F)
        return (uint16_t)(sign | (bits_of_float(magnitude + 0.5F) - bits_of_float(0.5F)));
    return (uint16_t)(sign | (bits - (112U << 23) + 0xFFF + (bits >> 13 & 1)) >> 13);
}

#endif
