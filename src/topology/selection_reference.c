/* The definitions of the nearest points and of the greedy subsample. */
#include <math.h>
#include <stdlib.h>

#include "topology/calls.h"
#include "topology/formulas.h"

isobit_status VARIANT(isobit_reference_nearest)(const void *given, isobit_context *context) {
    const isobit_selection_call *call = given;
    const isobit_pairing *p = &call->points;
    isobit_worker worker = {.context = context};
    isobit_edge *row = isobit_take(call->budget, p->y.count, sizeof *row);
    if (!row) return ISOBIT_ERROR_LIMIT;
    int64_t work = p->y.count * (p->coordinates + 64);
    context->total_work = (double)p->x.count * (double)work;
    for (int64_t i = 0; call->count && i < p->x.count && isobit_advance(&worker, work); i++) {
        size_t count = 0;
        for (int64_t j = 0; j < p->y.count; j++)
            if (!p->within || j != i) row[count++] = make_edge(i, j, defined_distance(p, i, j));
        qsort(row, count, sizeof *row, isobit_compare_edges);
        for (int64_t k = 0; k < call->count; k++) {
            call->indices[i * call->count + k] = edge_j(row[k]);
            store_real(p->precision, call->lengths, i * call->count + k, edge_length(row[k]));
        }
    }
    isobit_give(call->budget, row);
    return isobit_stopped(context);
}

isobit_status VARIANT(isobit_reference_greedy)(const void *given, isobit_context *context) {
    const isobit_selection_call *call = given;
    const isobit_pairing *p = &call->points;
    isobit_worker worker = {.context = context};
    double *lengths = isobit_take(call->budget, p->x.count, sizeof *lengths); /* to the sample */
    if (!lengths) return ISOBIT_ERROR_LIMIT;
    for (int64_t j = 0; j < p->x.count; j++) lengths[j] = INFINITY;
    int64_t work = p->x.count * (p->coordinates + 1), next = call->first;
    context->total_work = (double)call->count * (double)work;
    for (int64_t k = 0; k < call->count && isobit_advance(&worker, work); k++) {
        call->indices[k] = next;
        lengths[next] = -1; /* so that it is not taken again */
        for (int64_t j = 0; j < p->x.count; j++)
            lengths[j] = fmin(lengths[j], defined_distance(p, call->indices[k], j));
        for (int64_t j = 0; j < p->x.count; j++)
            if (!j || lengths[j] > lengths[next]) next = j;
        store_real(p->precision, call->lengths, k, fmax(lengths[next], 0));
    }
    isobit_give(call->budget, lengths);
    return isobit_stopped(context);
}
