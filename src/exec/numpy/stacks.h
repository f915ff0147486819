/* NumPy's gufuncs take a stack one member at a time. For speed alone, the layer's loops give the
 * library many at once. */
#ifndef ISOBIT_EXEC_NUMPY_STACKS_H
#define ISOBIT_EXEC_NUMPY_STACKS_H

#include "exec/numpy/layer.h"
#include "exec/tally.h"

typedef enum routine { CHOLESKY_LO, CHOLESKY_UP, SOLVE, SOLVE1, INV, MATMUL, VECDOT } routine;

typedef struct stack_loop {
    const char *name;
    routine routine;
    isobit_precision type;
    int number; /* NumPy's, of the type */
    numpy_loop *entry, *original;
    tally_counter *calls; /* NULL unless somebody watches */
} stack_loop;

/* Under the drop-in's settings and limits on threads. False if it failed. */
bool isobit_numpy_serve_stack(isobit_status (*run)(const void *), const void *job);

/* These give false for a call that they leave to NumPy's loop. */
bool isobit_numpy_factor_stack(const stack_loop *loop, char **operands, const intptr_t *sizes,
                               const intptr_t *steps, void *data);
bool isobit_numpy_matmul_stack(const stack_loop *loop, char **operands, const intptr_t *sizes,
                               const intptr_t *steps);
bool isobit_numpy_vecdot_stack(const stack_loop *loop, char **operands, const intptr_t *sizes,
                               const intptr_t *steps);

#endif
