/* Records nodes, checking their shapes. After a failure every call does nothing and gives 0, so a
 * sequence of them needs one check, at its end. */
#ifndef ISOBIT_GRAPH_RECORD_H
#define ISOBIT_GRAPH_RECORD_H

#include "graph/text.h"
#include "runtime/error.h"
#include "runtime/float_mode.h"

typedef struct recorder {
    isobit_graph *graph;
    isobit_status status;
    int64_t first; /* the first value that it records */
    isobit_float_mode mode;
} recorder;

/* Between these the graph is locked. The second takes back the nodes if there was a failure. */
recorder isobit_start_recording(isobit_graph *graph);
isobit_status isobit_end_recording(const recorder *r);

/* Keeps the first failure. Evaluates to 0. */
#define REFUSE(r, ...)                                                                             \
    ((r)->status ? 0 : ((r)->status = ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, __VA_ARGS__), 0))

#define SHAPE_TEXT(it) isobit_shape_text(it).bytes

/* Value 0 reads as a scalar. */
const node *isobit_node(const recorder *r, int64_t value);
#define SHAPE_OF(r, value) (&isobit_node(r, value)->shape)

/* Refuses what is not a value of the graph, and unless they are `indices`, what is not numbers. */
bool isobit_check_value(recorder *r, int64_t value, bool indices);

int64_t isobit_record_leaf(recorder *r, isobit_op op, shape of, const void *data);
int64_t isobit_record_number(recorder *r, double number);

/* An elementwise operation, or stop_gradient. `b` is 0 for a single operand. */
int64_t isobit_record_apply(recorder *r, isobit_op op, int64_t a, int64_t b);
int64_t isobit_record_broadcast(recorder *r, int64_t x, shape to);
int64_t isobit_record_reshape(recorder *r, int64_t x, shape to);
int64_t isobit_record_permute(recorder *r, int64_t x, const int64_t *order);

/* A slice or a pad. */
int64_t isobit_record_range(recorder *r, isobit_op op, int64_t x, shape to, const int64_t *begin,
                            const int64_t *step, double fill);

/* Both have at least two axes. */
int64_t isobit_record_matmul(recorder *r, int64_t a, bool a_transposed, int64_t b,
                             bool b_transposed);

/* Over axes `first` to `end`, which stay. */
int64_t isobit_record_reduction(recorder *r, isobit_op op, int64_t x, int64_t first, int64_t end);

/* Over the axes whose bits are set, which stay. */
int64_t isobit_record_reductions(recorder *r, isobit_op op, int64_t x, unsigned axes);

/* `places` may be NULL. */
int64_t isobit_record_unfold(recorder *r, int64_t x, isobit_window window, double fill,
                             int64_t places[2]);
int64_t isobit_record_fold(recorder *r, int64_t x, isobit_window window, shape to);
int64_t isobit_record_gather(recorder *r, int64_t x, int64_t indices, int64_t axis);
int64_t isobit_record_scatter(recorder *r, int64_t updates, int64_t indices, int64_t axis,
                              shape to);

/* Any operation of the API, whose operands have been checked. */
int64_t isobit_record_operation(recorder *r, const isobit_node_args *args);

#define APPLY(op, a, b) isobit_record_apply(r, ISOBIT_OP_##op, a, b)

#endif
