/* libisobit_numpy is the native half of the numpy layer. isobit_numpy_hook.py is the other, and
 * calls these through ctypes. Neither is built against Python or NumPy, so one copy serves them
 * all. */
#ifndef ISOBIT_EXEC_NUMPY_LAYER_H
#define ISOBIT_EXEC_NUMPY_LAYER_H

#include <isobit/core.h>
#include <stdbool.h>

/* NumPy's numbers for its types. */
enum { NUMBER_f = 11, NUMBER_d = 12, NUMBER_F = 14, NUMBER_D = 15, NUMBER_e = 23 };

/* NumPy's PyUFuncGenericFunction, and its PyUFunc_ReplaceLoopBySignature. */
typedef void numpy_loop(char **operands, const intptr_t *count, const intptr_t *steps, void *data);
typedef int numpy_replace(void *ufunc, numpy_loop *loop, const int *types, numpy_loop **old);

/* Loop `index` as a ufunc's name and signature, such as "power dd->d"; NULL after the last. */
ISOBIT_API const char *isobit_numpy_describe(int index);

ISOBIT_API bool isobit_numpy_replace(int index, numpy_replace *replace, void *ufunc);

/* Once each loop has been tried: the description of one that NumPy did not call, or else NULL.
 * `power_takes_roots` says whether this NumPy's power is sqrt for a scalar exponent of 0.5. */
ISOBIT_API const char *isobit_numpy_finish(bool power_takes_roots);

/* The drop-in's isobit_blas_serve_stack. */
typedef bool stack_server(bool by_wheels_names, isobit_status (*run)(const void *),
                          const void *job);

/* For speed alone, replaces the loops of NumPy's gufunc of this name, if it has others. */
ISOBIT_API void isobit_numpy_replace_stacks(const char *name, numpy_replace *replace, void *gufunc,
                                            stack_server *server, bool has_wheels_lapack);

/* The start of an ndarray, after Python's header. Its elements are in the machine's byte order. */
typedef struct numpy_array {
    char *data;
    int rank;
    const intptr_t *shape, *steps;
} numpy_array;

/* The FOUND_ members of kernels.h, for a vector of f32 or f64. */
ISOBIT_API unsigned isobit_numpy_find_special(const numpy_array *vector, int size);

/* In these two, the keys have NumPy's `kind` 'i', 'u' or 'f' and a `size` of 2, 4 or 8 bytes. */

/* Puts the indices of equal keys in rising order, within the result of an argsort. `zeros` is a
 * workspace, with an index for each place on the axis. */
ISOBIT_API void isobit_numpy_order_ties(const numpy_array *keys, int kind, int size, int axis,
                                        const numpy_array *order, const numpy_array *zeros);

/* Stably splits the keys into those before, equal to and after element `kth` of `selected`. Writes
 * their indices to `order`; or if that is NULL, the keys themselves to `selected`. */
ISOBIT_API void isobit_numpy_split(const numpy_array *keys, int kind, int size, int axis,
                                   const numpy_array *selected, intptr_t kth, bool descending,
                                   const numpy_array *order);

#endif
