/* A checked call of a correctly rounded function, and what a backend brings to run it. */
#ifndef ISOBIT_ROUNDED_CALL_H
#define ISOBIT_ROUNDED_CALL_H

#include "maps/maps.h"
#include "rounded/formulas.h"
#include "rounded/functions.h"

typedef struct isobit_rounded_call {
    isobit_rounded_function function;
    int64_t count;
    const isobit_strided *operands; /* by MAP_Y, MAP_X and MAP_SECOND; of one type */
    int operand_count;
    bool in_order; /* whether an element may need the result of an earlier one */
    _Atomic uint32_t *exceptions;
} isobit_rounded_call;

enum { ROUNDED_BLOCK = 512, ROUNDED_COMPLEX_BLOCK = 128 };

/* A function on contiguous real elements: a multiple of the grain, and at most a block. */
typedef void isobit_block_fn(const void *a, const void *b, void *y, int64_t count,
                             uint32_t *exceptions);

typedef struct isobit_rounded_kernels {
    const isobit_scalars *scalars;
    isobit_block_fn *f64[ISOBIT_ROUNDED_SLOTS], *f32[ISOBIT_ROUNDED_SLOTS]; /* or NULL */
    int64_t grain; /* a power of two that divides both blocks; 0 with no such functions */
} isobit_rounded_kernels;

/* Of one element's operands. */
typedef struct isobit_addresses {
    const void *a, *b;
    void *y;
} isobit_addresses;

/* As isobit_complex_function, on at most ROUNDED_COMPLEX_BLOCK elements. */
bool isobit_has_complex_block(isobit_rounded_function function);
void isobit_complex_block(const isobit_rounded_kernels *kernels, isobit_rounded_function function,
                          isobit_precision precision, const isobit_addresses *at, int64_t count,
                          uint32_t *exceptions);

isobit_status isobit_run_rounded(const isobit_rounded_kernels *kernels, int64_t threads,
                                 const isobit_rounded_call *call, isobit_context *context);

/* An instruction set's isobit_kernel_fn for a type. All its types run alike. */
#define DEFINE_ROUNDED_KERNEL(TYPE, suffix, isa, kernels, threads)                                 \
    isobit_status ISOBIT_EXPAND_VARIANT(isobit_rounded, isa, suffix)(const void *call,             \
                                                                     isobit_context *context) {    \
        return isobit_run_rounded(&(kernels), threads, call, context);                             \
    }

#endif
