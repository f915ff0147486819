/* Maps and reductions on strided arrays in host memory, which are read and written in place. A
 * result's bits do not depend on any array's layout.
 *
 * An array holds f32, f64, f16 or bf16. The last two are widened as they are loaded, computed in
 * f32, and rounded once as they are stored. So f16, bf16 and f32 may be mixed in a call, and f64
 * goes only with itself. On a GPU, a map's arrays must be contiguous f32 or f64. */
#ifndef ISOBIT_ARRAY_H
#define ISOBIT_ARRAY_H

#include <isobit/core.h>

#define ISOBIT_ARRAY_MAX_RANK 64

typedef struct isobit_array {
    size_t struct_size;
    void *data; /* the element whose indices are all 0, at any address; an input is not written */
    isobit_precision precision;
    int32_t rank; /* 0 for one number */
    const int64_t *shape;
    const int64_t *strides; /* in elements, of either sign or zero; NULL for C order */
} isobit_array;

/* y = f(x) or f(a, b), for a formula of the form MAP or BINARY_MAP. An input is broadcast to the
 * shape of y, by NumPy's rule. y may be an input itself, element for element. Otherwise the bytes
 * from its first to its last element must lie apart from each input's. It must not overlap itself,
 * nor have axes that interleave. */
ISOBIT_API isobit_status isobit_array_map(isobit_formula formula, const isobit_array *x,
                                          const isobit_array *y);
ISOBIT_API isobit_status isobit_array_binary_map(isobit_formula formula, const isobit_array *a,
                                                 const isobit_array *b, const isobit_array *y);

/* Along `axis_count` adjacent axes from `first_axis` on, which count as one, in C order. For the
 * form REDUCTION, y has the shape of x with a length of 1 on those axes; for NORMALIZATION, the
 * shape of x. It must lie apart from x. With no terms, a sum is 0, a minimum infinity, and a
 * maximum or logsumexp minus infinity. */
ISOBIT_API isobit_status isobit_array_reduce(isobit_formula formula, const isobit_array *x,
                                             int32_t first_axis, int32_t axis_count,
                                             const isobit_array *y);

#endif
