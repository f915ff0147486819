/* For a source file that the build compiles once per precision, with ISOBIT_REAL_BITS 32 or 64. */
#ifndef ISOBIT_RUNTIME_REAL_H
#define ISOBIT_RUNTIME_REAL_H

#include <math.h>

/* A `real` may lie at any address, as some BLAS callers' do. REAL_NAN is the one NaN that is ever
 * stored: positive, quiet, with no payload. */
#if ISOBIT_REAL_BITS == 32
typedef float real __attribute__((aligned(1)));
#define TYPED(name) name##_f32
#define REAL_NAN __builtin_nanf("")
#define real_fma fmaf
#elif ISOBIT_REAL_BITS == 64
typedef double real __attribute__((aligned(1)));
#define TYPED(name) name##_f64
#define REAL_NAN __builtin_nan("")
#define real_fma fma
#else
#error "compile this file through isobit_add_variants"
#endif

static inline real real_canonical(real x) { return isnan(x) ? REAL_NAN : x; }

#endif
