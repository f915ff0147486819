/* The definitions of the distance table, the threshold edges and the H0 barcode. */
#include <math.h>
#include <stdlib.h>

#include "topology/calls.h"
#include "topology/formulas.h"

static isobit_worker begin(const isobit_pairing *p, isobit_context *context) {
    context->total_work = (double)p->x.count * (double)p->y.count * (double)(p->coordinates + 1) /
                          (p->within ? 2 : 1);
    return (isobit_worker){.context = context};
}

static isobit_status fill_table(const isobit_distances_call *call, isobit_context *context) {
    const isobit_pairing *p = &call->points;
    isobit_worker worker = begin(p, context);
    for (int64_t i = 0; i < p->x.count; i++) {
        for (int64_t j = p->within ? i + 1 : 0; j < p->y.count; j++) {
            store_real(p->precision, call->out, distance_place(call, i, j),
                       defined_distance(p, i, j));
            if (!isobit_advance(&worker, p->coordinates + 1)) return ISOBIT_CANCELLED;
        }
    }
    return ISOBIT_OK;
}

isobit_status VARIANT(isobit_reference_distances)(const void *given, isobit_context *context) {
    isobit_distances_call call = *(const isobit_distances_call *)given;
    isobit_pairing *p = &call.points;
    void *x = p->x.unscaled ? isobit_copy_cloud(p, &p->x, true) : NULL;
    void *y = p->y.unscaled ? isobit_copy_cloud(p, &p->y, true) : NULL;
    isobit_status status =
        p->x.unscaled || p->y.unscaled ? ISOBIT_ERROR_MEMORY : fill_table(&call, context);
    free(x), free(y);
    return status;
}

isobit_status VARIANT(isobit_reference_edges)(const void *given, isobit_context *context) {
    const isobit_edges_call *call = given;
    const isobit_pairing *p = &call->points;
    isobit_worker worker = begin(p, context);
    for (int64_t i = 0; i < p->x.count; i++) {
        for (int64_t j = p->within ? i + 1 : 0; j < p->y.count; j++) {
            isobit_edge edge = make_edge(i, j, defined_distance(p, i, j));
            if (edge_length(edge) <= call->threshold &&
                !append_edge(call->budget, call->edges, edge))
                return ISOBIT_ERROR_LIMIT;
            if (!isobit_advance(&worker, p->coordinates + 1)) return ISOBIT_CANCELLED;
        }
    }
    return ISOBIT_OK;
}

/* Prim's algorithm. No two edges tie in the order of the filtration, so the minimum spanning forest
 * is unique. */
isobit_status VARIANT(isobit_reference_h0)(const void *given, isobit_context *context) {
    const isobit_edges_call *call = given;
    const isobit_pairing *p = &call->points;
    isobit_worker worker = begin(p, context);
    struct outsider {
        int64_t vertex;
        isobit_edge link; /* its first edge to the vertices that were taken */
    } *rest = isobit_take(call->budget, p->x.count, sizeof *rest);
    if (!rest) return ISOBIT_ERROR_LIMIT;
    for (int64_t i = 0; i < p->x.count; i++)
        rest[i] = (struct outsider){i, make_edge(0, 0, INFINITY)};

    isobit_status status = ISOBIT_OK;
    for (int64_t left = p->x.count, next = 0; left > 0 && !status;) {
        struct outsider taken = rest[next];
        rest[next] = rest[--left];
        if (edge_length(taken.link) <= call->threshold &&
            !append_edge(call->budget, call->edges, taken.link))
            status = ISOBIT_ERROR_LIMIT;
        next = 0;
        for (int64_t i = 0; i < left; i++) {
            int64_t a = taken.vertex, b = rest[i].vertex;
            isobit_edge edge = make_ascending_edge(a, b, defined_distance(p, a, b));
            if (edge_precedes(&edge, &rest[i].link, BY_LENGTH)) rest[i].link = edge;
            if (edge_precedes(&rest[i].link, &rest[next].link, BY_LENGTH)) next = i;
        }
        if (!isobit_advance(&worker, left * (p->coordinates + 1))) status = ISOBIT_CANCELLED;
    }
    isobit_give(call->budget, rest);
    if (call->edges->count)
        qsort(call->edges->items, (size_t)call->edges->count, sizeof(isobit_edge),
              isobit_compare_edges);
    return status;
}
