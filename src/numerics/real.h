/* For a source file that the build compiles once per real type, with ISOBIT_REAL_BITS 32 or 64. */
#ifndef ISOBIT_NUMERICS_REAL_H
#define ISOBIT_NUMERICS_REAL_H

#include <math.h>
#include <stdint.h>

#include "numerics/nan.h"

/* On the host a `real` may lie at any address, as some BLAS callers' do. */
#ifdef ISOBIT_ON_GPU
#define ANY_ADDRESS
#else
#include "numerics/variant.h"
#define ANY_ADDRESS __attribute__((aligned(1)))
#endif

/* TYPED gives the name of an intrinsic, a constant or a GPU's kernel for this type, and
 * BY_PRECISION a definition's constant. */
#if ISOBIT_REAL_BITS == 32
typedef float real ANY_ADDRESS;
#define REAL_TYPE ISOBIT_F32
#define TYPED(name) name##_f32
#define BY_PRECISION(f32, f64) (f32)
#define REAL_NAN ISOBIT_NAN_F32
#define REAL_SMALLEST 0x1p-126F /* normal */
#define REAL_LARGEST 0x1.FFFFFEp127F
#define REAL_EPSILON 0x1p-23F
#define REAL_RESCALE 0x1p96F /* brings what has no normal square to where it has one */
#define real_fma fmaf
#define real_sqrt sqrtf
typedef uint32_t real_bits;
#elif ISOBIT_REAL_BITS == 64
typedef double real ANY_ADDRESS;
#define REAL_TYPE ISOBIT_F64
#define TYPED(name) name##_f64
#define BY_PRECISION(f32, f64) (f64)
#define REAL_NAN ISOBIT_NAN_F64
#define REAL_SMALLEST 0x1p-1022
#define REAL_LARGEST 0x1.FFFFFFFFFFFFFp1023
#define REAL_EPSILON 0x1p-52
#define REAL_RESCALE 0x1p768
#define real_fma fma
#define real_sqrt sqrt
typedef uint64_t real_bits;
#else
#error "compile this file through isobit_add_variants"
#endif

static inline real real_canonical(real x) { return isnan(x) ? REAL_NAN : x; }

#endif
