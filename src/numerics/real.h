/* For a source file that the build compiles once per precision, with ISOBIT_REAL_BITS 32 or 64. */
#ifndef ISOBIT_NUMERICS_REAL_H
#define ISOBIT_NUMERICS_REAL_H

#include <math.h>
#include <stdint.h>

#include "numerics/nan.h"

/* On the host a `real` may lie at any address, as some BLAS callers' do. */
#ifdef ISOBIT_ON_GPU
#define ANY_ADDRESS
#else
#define ANY_ADDRESS __attribute__((aligned(1)))
#endif

#if ISOBIT_REAL_BITS == 32
typedef float real ANY_ADDRESS;
#define TYPED(name) name##_f32
#define REAL_NAN ISOBIT_NAN_F32
#define real_fma fmaf
#define real_sqrt sqrtf
typedef uint32_t real_bits;
#elif ISOBIT_REAL_BITS == 64
typedef double real ANY_ADDRESS;
#define TYPED(name) name##_f64
#define REAL_NAN ISOBIT_NAN_F64
#define real_fma fma
#define real_sqrt sqrt
typedef uint64_t real_bits;
#else
#error "compile this file through isobit_add_variants"
#endif

#define JOIN_EXPANDED(a, b, c) a##_##b##_f##c
#define JOIN(a, b, c) JOIN_EXPANDED(a, b, c)
/* name_avx2_f32, and so on. */
#define VARIANT(name) JOIN(name, ISOBIT_VECTOR, ISOBIT_REAL_BITS)

/* Declares NAME_f32 and NAME_f64, and in the f32 file defines NAME, a kernel that passes its call
 * to one of them. `type` is the call's, and has a `precision`. */
#define DECLARE_TYPED_KERNELS(name, type)                                                          \
    isobit_status name##_f32(const type *call, isobit_context *context);                           \
    isobit_status name##_f64(const type *call, isobit_context *context);
#if ISOBIT_REAL_BITS == 32
#define ISOBIT_DEFINE_TYPED_KERNEL(name, type)                                                     \
    DECLARE_TYPED_KERNELS(name, type)                                                              \
    isobit_status name(const void *call, isobit_context *context) {                                \
        const type *typed = call;                                                                  \
        return (typed->precision == ISOBIT_F32 ? name##_f32 : name##_f64)(typed, context);         \
    }
#else
#define ISOBIT_DEFINE_TYPED_KERNEL DECLARE_TYPED_KERNELS
#endif

static inline real real_canonical(real x) { return isnan(x) ? REAL_NAN : x; }

#endif
