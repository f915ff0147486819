/* The one way to pick code by instruction set and type.
 *
 * isobit_add_variants compiles a file once for each pair. Such a file calls what it exports
 * VARIANT(stem), which is stem_avx2_f32 and so on; plain C is the instruction set `scalar`. Stems
 * are always written whole, so a symbol less its two suffixes can be searched for.
 *
 * A kernel is such a variant. Its manifest has a row for each instruction set, which holds an
 * ISOBIT_VARIANTS table, and dispatch picks the row and then the type. The kernel hands its own
 * variant's functions to whatever is compiled only once. */
#ifndef ISOBIT_NUMERICS_VARIANT_H
#define ISOBIT_NUMERICS_VARIANT_H

#include "numerics/types.h"

/* In a file that is compiled in variants: its own, and that of its type for another set. */
#define VARIANT(stem) VARIANT_FOR(stem, ISOBIT_VECTOR)
#define VARIANT_FOR(stem, isa) ISOBIT_EXPAND_VARIANT(stem, isa, ISOBIT_SUFFIX)
#define ISOBIT_EXPAND_VARIANT(stem, isa, suffix) ISOBIT_JOIN_VARIANT(stem, isa, suffix)
#define ISOBIT_JOIN_VARIANT(stem, isa, suffix) stem##_##isa##_##suffix

/* Declares an instruction set's variants of an object or function of the C type `type`, for a list
 * of types.h. */
#define ISOBIT_DECLARE_VARIANTS(type, stem, isa, TYPES) TYPES(ISOBIT_DECLARE_ONE, type, stem, isa)
#define ISOBIT_DECLARE_ONE(TYPE, suffix, type, stem, isa) extern type stem##_##isa##_##suffix;

/* Initializes a table of ISOBIT_TYPE_SLOTS with their addresses, and NULL for every other type. */
#define ISOBIT_VARIANTS(stem, isa, TYPES)                                                          \
    { TYPES(ISOBIT_ADDRESS_OF_ONE, stem, isa) }
#define ISOBIT_ADDRESS_OF_ONE(TYPE, suffix, stem, isa) [TYPE] = &stem##_##isa##_##suffix,

/* From a file that is compiled once: the plain C variant for a checked real type. */
#define ISOBIT_SCALAR_VARIANT(stem, precision)                                                     \
    ((__typeof__(&stem##_scalar_f32)[ISOBIT_TYPE_SLOTS])ISOBIT_VARIANTS(                           \
        stem, scalar, ISOBIT_REAL_TYPES)[precision])

#endif
