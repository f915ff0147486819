/* Writes StableHLO operations. Each returns its result. */
#ifndef ISOBIT_STABLEHLO_OPS_H
#define ISOBIT_STABLEHLO_OPS_H

#include "graph/text.h"

#define PRECISION_CONFIG                                                                           \
    "precision_config = [#stablehlo<precision HIGHEST>, #stablehlo<precision HIGHEST>]"

typedef struct tensor {
    int64_t id;
    const char *element; /* "f32", "f64", "i64" or "i1" */
    shape shape;
} tensor;

typedef struct module {
    text *to;
    isobit_precision precision;
    const char *real; /* its name, which is the element type of numbers */
    int64_t count;    /* of ids so far */
} module;

void isobit_hlo_type(module *m, const tensor *it);

/* An operation in the generic form is written in three parts: its name and operands; then its
 * regions and attributes, by the caller; then its types. */
tensor isobit_hlo_begin(module *m, const char *name, const tensor *operands, int64_t count,
                        shape of);
void isobit_hlo_end(module *m, const tensor *operands, int64_t count, const tensor *result);

/* As "name = array<i64: 1, 2>". */
void isobit_hlo_array(module *m, const char *name, const int64_t *numbers, int64_t count);

/* Ends a region. */
void isobit_hlo_return(module *m, tensor result);

/* A region that combines two numbers by "add" or "maximum". */
void isobit_hlo_region(module *m, const char *name);

tensor isobit_hlo_constant(module *m, const char *element, shape of, const void *data,
                           int64_t bytes);
tensor isobit_hlo_number(module *m, double number, shape of);
tensor isobit_hlo_unary(module *m, const char *name, tensor x);

/* The operands have one shape. "maximum" passes on a NaN, which XLA's own drops by default. */
tensor isobit_hlo_binary(module *m, const char *name, tensor a, tensor b);

/* `direction` is "EQ", "NE", "LT" or "GT". */
tensor isobit_hlo_compare(module *m, tensor a, const char *direction, tensor b);

/* `chosen` where comparing a with b in that direction holds. */
tensor isobit_hlo_choose(module *m, tensor a, const char *direction, tensor b, tensor chosen,
                         tensor otherwise);

tensor isobit_hlo_reshape(module *m, tensor x, shape to);
tensor isobit_hlo_broadcast(module *m, tensor x, shape to);

/* Over the axes from `first` to `end`, which stay. */
tensor isobit_hlo_reduce(module *m, const char *name, tensor x, int64_t first, int64_t end);

/* As the graph's slice and pad. */
tensor isobit_hlo_slice(module *m, tensor x, shape to, const int64_t *begin, const int64_t *step);
tensor isobit_hlo_pad(module *m, tensor x, shape to, const int64_t *begin, const int64_t *step,
                      double fill);

#endif
