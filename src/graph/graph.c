/* A graph's life, and the checks on what callers record. */
#include <stdlib.h>

#include "graph/record.h"
#include "runtime/check.h"

enum { MOST_NAME_BYTES = 255, LOCK_COUNT = 16 };

/* Graphs share a few locks, which a fork holds, so that a child finds every graph whole and free.
 * Under one of them, nothing may take another of the library's locks. */
static pthread_mutex_t locks[LOCK_COUNT];

static void lock_all(void) {
    for (int i = 0; i < LOCK_COUNT; i++) pthread_mutex_lock(&locks[i]);
}

static void unlock_all(void) {
    for (int i = 0; i < LOCK_COUNT; i++) pthread_mutex_unlock(&locks[i]);
}

/* Before a statically linked program's own constructors, which may record graphs. */
__attribute__((constructor(101))) static void create_locks(void) {
    for (int i = 0; i < LOCK_COUNT; i++) pthread_mutex_init(&locks[i], NULL);
    pthread_atfork(lock_all, unlock_all, unlock_all);
}

static pthread_mutex_t *next_lock(void) {
    static atomic_uint turn;
    return &locks[atomic_fetch_add(&turn, 1) % LOCK_COUNT];
}

isobit_status isobit_graph_create(isobit_precision precision, isobit_graph **graph) {
    isobit_status status = isobit_check_precision(precision);
    if (status) return status;
    if (!graph) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "graph is a null pointer");
    isobit_graph *it = malloc(sizeof *it);
    if (!it) return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for a graph");
    *it = (isobit_graph){.precision = precision, .owners = 1, .lock = next_lock(), .count = 1};
    *graph = it;
    return ISOBIT_OK;
}

static void drop_nodes(isobit_graph *graph, int64_t kept) {
    while (graph->count > kept) {
        node *it = graph->nodes[--graph->count];
        if (is_constant(it->op)) free((void *)it->data);
        free(it->name);
        free(it);
    }
}

void isobit_graph_free(isobit_graph *graph) {
    if (!graph || atomic_fetch_sub(&graph->owners, 1) > 1) return;
    drop_nodes(graph, 1);
    free(graph->nodes);
    free(graph);
}

recorder isobit_start_recording(isobit_graph *graph) {
    pthread_mutex_lock(graph->lock);
    return (recorder){graph, ISOBIT_OK, graph->count, isobit_enter_float_mode()};
}

isobit_status isobit_end_recording(const recorder *r) {
    if (r->status) drop_nodes(r->graph, r->first);
    isobit_leave_float_mode(r->mode);
    pthread_mutex_unlock(r->graph->lock);
    return r->status;
}

bool isobit_check_value(recorder *r, int64_t value, bool indices) {
    if (value < 1 || value >= r->graph->count)
        return REFUSE(r, "the graph has no value %%%" PRId64, value);
    if (is_index(isobit_node(r, value)->op) == indices) return true;
    return REFUSE(r, "%%%" PRId64 " holds %s", value,
                  indices ? "numbers, not indices" : "indices, not numbers");
}

static int operand_count(const isobit_node_args *args) {
    int most = isobit_op_rows[args->op].operand_count;
    return most - (has_trait(args->op, OP_LAST_OPTIONAL) && !args->operands[most - 1]);
}

static void check_arguments(recorder *r, const isobit_node_args *args) {
    if (args->rank < 0 || args->rank > MAX_RANK || args->axis_count < 0 ||
        args->axis_count > MAX_RANK)
        (void)REFUSE(r, "an array has 0 to %d axes", MAX_RANK);
    int count = operand_count(args);
    bool indexed = has_trait(args->op, OP_INDEXED);
    for (int i = 0; i < MAX_ARGUMENTS; i++) {
        if ((i < count) != (args->operands[i] != 0)) (void)REFUSE(r, "it takes %d operands", count);
        if (i < count) isobit_check_value(r, args->operands[i], indexed && i == 1);
    }
}

/* A name goes into messages and listings, so it must stay on its line and inside its quotes. */
static bool is_printable(const char *name) {
    size_t length = strlen(name);
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)name[i];
        if (byte < ' ' || byte == 0x7F || byte == '"' ||
            (byte == 0xC2 && (name[i + 1] & 0xE0) == 0x80))
            return false;
    }
    return length <= MOST_NAME_BYTES;
}

isobit_status isobit_graph_add(isobit_graph *graph, const isobit_node_args *args, int64_t *value) {
    isobit_node_args own;
    isobit_status status = isobit_import_struct(&own, sizeof own, args);
    if (status) return status;
    if (!graph || !value)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "graph or value is a null pointer");
    if (!isobit_op_name(own.op))
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "operation %d is unknown", (int)own.op);
    if (own.name && !is_printable(own.name))
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                           "a name has at most %d bytes, and no control character or double quote",
                           MOST_NAME_BYTES);

    bool on_gpu = own.data && isobit_is_resident(own.data); /* which takes a lock */
    recorder r = isobit_start_recording(graph);
    if (on_gpu && is_leaf(own.op) && !is_input(own.op)) (void)REFUSE(&r, "data is on a GPU");
    check_arguments(&r, &own);
    int64_t recorded = r.status ? 0 : isobit_record_operation(&r, &own);
    if (!r.status && recorded < r.first)
        recorded =
            isobit_record_apply(&r, ISOBIT_OP_RESHAPE, recorded, 0); /* it has its own gradient */
    if (!r.status && own.name) {
        graph->nodes[recorded]->name = strdup(own.name);
        if (!graph->nodes[recorded]->name)
            r.status = ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for the name");
    }
    if (isobit_end_recording(&r))
        return ISOBIT_FAIL(r.status, "node %%%" PRId64 " (%s%s%s): %s", r.first,
                           isobit_op_name(own.op), own.name ? " " : "", own.name ? own.name : "",
                           isobit_last_error());
    *value = recorded;
    return ISOBIT_OK;
}

isobit_status isobit_graph_apply(isobit_graph *graph, isobit_op op, int64_t first, int64_t second,
                                 int64_t *value) {
    return isobit_graph_add(graph,
                            &(isobit_node_args){.struct_size = sizeof(isobit_node_args),
                                                .op = op,
                                                .operands = {first, second}},
                            value);
}

isobit_status isobit_graph_get_value(isobit_graph *graph, int64_t value, isobit_value_info *info) {
    if (!graph) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "graph is a null pointer");
    pthread_mutex_lock(graph->lock);
    const node *it = value >= 1 && value < graph->count ? graph->nodes[value] : NULL;
    pthread_mutex_unlock(graph->lock);
    if (!it) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "the graph has no value %%%" PRId64, value);
    isobit_value_info answer = {.rank = it->shape.rank};
    memcpy(answer.shape, it->shape.sizes, (size_t)answer.rank * sizeof *answer.shape);
    return isobit_export_struct(info, &answer, sizeof answer);
}
