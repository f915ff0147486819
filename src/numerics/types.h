/* The table of element types. All that differs between types is read from it, or from a table that
 * is indexed by them, so that a new type cannot pass for an old one. */
#ifndef ISOBIT_NUMERICS_TYPES_H
#define ISOBIT_NUMERICS_TYPES_H

#include <float.h>
#include <isobit/core.h>
#include <stdbool.h>

/* The length of a table that is indexed by type. Its first entry stands for none. */
enum { ISOBIT_TYPE_SLOTS = ISOBIT_C128 + 1 };

/* The facts of a complex type, but for its size, are those of each of its parts. */
typedef struct isobit_type {
    const char *name;
    int64_t size;
    bool is_complex;
    /* What it is computed and summed in. A storage type is widened to that as it is loaded, and
     * has no kernels of its own. */
    isobit_precision accumulator;
    int32_t significand_bits;
    int32_t decimal_digits; /* that tell any two values apart */
    double smallest_normal, largest;
} isobit_type;

/* All zero for a value that is no type. */
static inline const isobit_type *isobit_type_of(isobit_precision precision) {
    static const isobit_type types[ISOBIT_TYPE_SLOTS] = {
        [ISOBIT_F32] = {"f32", 4, false, ISOBIT_F32, 24, 9, FLT_MIN, FLT_MAX},
        [ISOBIT_F64] = {"f64", 8, false, ISOBIT_F64, 53, 17, DBL_MIN, DBL_MAX},
        [ISOBIT_F16] = {"f16", 2, false, ISOBIT_F32, 11, 5, 0x1p-14, 65504},
        [ISOBIT_BF16] = {"bf16", 2, false, ISOBIT_F32, 8, 4, FLT_MIN, 0x1.FEp127},
        [ISOBIT_C64] = {"c64", 8, true, ISOBIT_C64, 24, 9, FLT_MIN, FLT_MAX},
        [ISOBIT_C128] = {"c128", 16, true, ISOBIT_C128, 53, 17, DBL_MIN, DBL_MAX},
    };
    return &types[(unsigned)precision < ISOBIT_TYPE_SLOTS ? precision : 0];
}

static inline int64_t isobit_element_size(isobit_precision precision) {
    const int64_t size = isobit_type_of(precision)->size;
#ifdef __clang_analyzer__ /* it cannot see that the entry points have refused any other type */
    __builtin_assume(size > 0);
#endif
    return size;
}

/* The type of each part of a complex type; any other is its own. */
static inline isobit_precision isobit_part_type(isobit_precision precision) {
    return precision == ISOBIT_C64 ? ISOBIT_F32 : precision == ISOBIT_C128 ? ISOBIT_F64 : precision;
}

/* The lists of types that a kernel can be compiled for: X(member, suffix of its variants, ...). */
#define ISOBIT_F32_ONLY(X, ...) X(ISOBIT_F32, f32, __VA_ARGS__)
#define ISOBIT_REAL_TYPES(X, ...) X(ISOBIT_F32, f32, __VA_ARGS__) X(ISOBIT_F64, f64, __VA_ARGS__)
#define ISOBIT_COMPLEX_TYPES(X, ...)                                                               \
    X(ISOBIT_C64, c64, __VA_ARGS__) X(ISOBIT_C128, c128, __VA_ARGS__)
#define ISOBIT_ALL_TYPES(X, ...)                                                                   \
    ISOBIT_REAL_TYPES(X, __VA_ARGS__) ISOBIT_COMPLEX_TYPES(X, __VA_ARGS__)

/* Such a list as a set, with bit i for type i. */
#define ISOBIT_TYPE_SET(TYPES) (0U TYPES(ISOBIT_OR_TYPE, 1U))
#define ISOBIT_OR_TYPE(TYPE, suffix, one) | (one) << (TYPE)

static inline bool isobit_type_is_in(isobit_precision precision, uint32_t set) {
    return (unsigned)precision < ISOBIT_TYPE_SLOTS && (set >> precision & 1);
}

#endif
