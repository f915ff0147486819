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

/* An element that the fast path left, with its arguments, which the result may have overwritten. */
typedef struct isobit_doubt {
    int64_t index;
    double x, y;
} isobit_doubt;

enum { ROUNDED_BLOCK = 512, ROUNDED_GRAIN = 32 };

/* The fast path on contiguous real elements: a multiple of the grain, and at most a block. Gives
 * the count of its doubts. */
typedef int64_t isobit_block_fn(const void *a, const void *b, void *y, int64_t count,
                                isobit_doubt *doubts);

typedef struct isobit_rounded_kernels {
    const isobit_scalars *scalars;
    isobit_block_fn *f64[ISOBIT_ROUNDED_SLOTS], *f32[ISOBIT_ROUNDED_SLOTS]; /* or NULL */
} isobit_rounded_kernels;

isobit_status isobit_run_rounded(const isobit_rounded_kernels *kernels, int64_t threads,
                                 const isobit_rounded_call *call, isobit_context *context);

/* An instruction set's isobit_kernel_fn for a type. All its types run alike. */
#define DEFINE_ROUNDED_KERNEL(TYPE, suffix, isa, kernels, threads)                                 \
    isobit_status ISOBIT_EXPAND_VARIANT(isobit_rounded, isa, suffix)(const void *call,             \
                                                                     isobit_context *context) {    \
        return isobit_run_rounded(&(kernels), threads, call, context);                             \
    }

#endif
