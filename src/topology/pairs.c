/* The entry points of distances, edges and h0. */
#include <stdlib.h>

#include "runtime/check.h"
#include "runtime/dispatch.h"
#include "runtime/float_mode.h"
#include "topology/input.h"
#include "topology/range.h"

struct isobit_edge_list {
    isobit_precision precision;
    isobit_list edges;
};

static isobit_status check_output(const isobit_distances_args *args, const isobit_pairing *p,
                                  isobit_place *place) {
    int64_t n = p->x.count, columns = p->within ? n * (n - 1) / 2 : p->y.count;
    isobit_points rows = {args->out, p->within ? 1 : n, args->out_row, 1};
    isobit_view out, input;
    isobit_status status = isobit_view_points("out", rows, columns, p->precision, &out);
    if (status || !n || !columns) return status;
    if (isobit_view_may_repeat(&out))
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "out_row makes the output overlap itself");
    for (int side = 0; p->coordinates && side < (p->within ? 1 : 2); side++) {
        isobit_view_points("x", side ? args->y : args->x, p->coordinates, p->precision, &input);
        if (isobit_views_may_overlap(&input, &out))
            return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "the output overlaps the points");
    }
    return isobit_locate_view(&out, "out", place);
}

isobit_status isobit_distances(const isobit_distances_args *args) {
    isobit_distances_args own;
    isobit_status status = isobit_import_struct(&own, sizeof own, args);
    if (!status) status = isobit_check_precision(own.precision);
    if (status) return status;

    isobit_float_mode mode = isobit_enter_float_mode();
    isobit_distances_call call = {
        {.precision = own.precision, .metric = own.metric, .coordinates = own.coordinates},
        own.out,
        own.out_row};
    call.points.defers_scaling = true;
    void *copies[2] = {NULL, NULL};
    isobit_place place = ISOBIT_ON_HOST;
    status = isobit_pair_points(&call.points, own.x, own.y, own.pairs, copies, &place);
    if (!status) status = check_output(&own, &call.points, &place);
    if (!status) isobit_note_extremes(&call.points);
    int64_t shape[] = {call.points.x.count, call.points.y.count, own.coordinates};
    isobit_request request = {ISOBIT_FORMULA_DISTANCES, own.precision, shape, place};
    if (!status) status = isobit_dispatch_call(&request, &call);
    free(copies[0]);
    free(copies[1]);
    isobit_leave_float_mode(mode);
    return status;
}

static isobit_status list_edges(isobit_formula formula, const isobit_edges_args *args,
                                isobit_budget *budget, isobit_list *edges) {
    isobit_edges_call call = {
        {.precision = args->precision, .metric = args->metric, .coordinates = args->coordinates},
        0,
        budget,
        edges};
    void *copies[2] = {NULL, NULL};
    isobit_place place = ISOBIT_ON_HOST;
    isobit_status status =
        isobit_round_threshold(args->threshold, args->precision, &call.threshold);
    if (!status)
        status = isobit_pair_points(&call.points, args->x, args->y, args->pairs, copies,
                                    formula == ISOBIT_FORMULA_EDGES ? &place : NULL);
    if (!status) status = isobit_check_range(&call.points, args->threshold);
    if (!status && formula == ISOBIT_FORMULA_H0) status = isobit_check_extent(&call.points);
    int64_t shape[] = {args->x.count, args->coordinates};
    isobit_request request = {formula, args->precision, shape, place};
    if (!status) status = isobit_dispatch_call(&request, &call);
    if (!status) {
        int64_t all = formula == ISOBIT_FORMULA_H0 ? args->x.count - 1 : count_pairs(&call.points);
        status = isobit_check_overflow(&call.points, args->threshold, edges->count >= all);
    }
    free(copies[0]);
    free(copies[1]);
    return status;
}

static isobit_status make_edge_list(isobit_formula formula, const isobit_edges_args *args,
                                    isobit_edge_list **result) {
    isobit_edges_args own;
    isobit_budget budget;
    isobit_status status = isobit_import_struct(&own, sizeof own, args);
    if (!status) status = isobit_check_precision(own.precision);
    if (!status) status = isobit_open_budget(&budget, own.memory_limit);
    if (status) return status;
    if (!result) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "the result is a null pointer");
    if (formula == ISOBIT_FORMULA_H0 && own.pairs != ISOBIT_PAIRS_WITHIN)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "h0 takes one cloud: set pairs to WITHIN");

    isobit_float_mode mode = isobit_enter_float_mode();
    isobit_edge_list *list = isobit_take(&budget, 1, sizeof *list);
    if (list) {
        list->precision = own.precision;
        status = list_edges(formula, &own, &budget, &list->edges);
    }
    status = isobit_close_budget(
        &budget, status, formula == ISOBIT_FORMULA_H0 ? "use fewer points" : "lower the threshold");
    isobit_leave_float_mode(mode);
    if (status)
        isobit_edge_list_free(list);
    else
        *result = list;
    return status;
}

isobit_status isobit_edges(const isobit_edges_args *args, isobit_edge_list **edges) {
    return make_edge_list(ISOBIT_FORMULA_EDGES, args, edges);
}

isobit_status isobit_h0(const isobit_edges_args *args, isobit_edge_list **merges) {
    return make_edge_list(ISOBIT_FORMULA_H0, args, merges);
}

int64_t isobit_edge_list_count(const isobit_edge_list *edges) {
    return edges ? edges->edges.count : 0;
}

isobit_status isobit_edge_list_copy(const isobit_edge_list *edges, int64_t *ends, void *lengths) {
    isobit_status status = isobit_require_host("ends", ends);
    if (!status) status = isobit_require_host("lengths", lengths);
    if (status) return status;
    isobit_float_mode mode = isobit_enter_float_mode(); /* a length may be subnormal */
    for (int64_t k = 0, count = isobit_edge_list_count(edges); k < count; k++) {
        isobit_edge edge = ((const isobit_edge *)edges->edges.items)[k];
        if (ends) ends[2 * k] = edge_i(edge), ends[2 * k + 1] = edge_j(edge);
        if (lengths) store_real(edges->precision, lengths, k, edge_length(edge));
    }
    isobit_leave_float_mode(mode);
    return ISOBIT_OK;
}

void isobit_edge_list_free(isobit_edge_list *edges) {
    if (edges) isobit_release(NULL, &edges->edges);
    isobit_give(NULL, edges);
}
