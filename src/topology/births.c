#include "topology/births.h"

#include <math.h>

#include "runtime/check.h"
#include "runtime/dispatch.h"
#include "topology/barcode.h"

isobit_status isobit_check_births(const isobit_rips_args *args) {
    if (args->input == ISOBIT_RIPS_INPUT_POINTS)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "births go with given distances, not points");
    isobit_status status = isobit_require_host("births", args->births);
    for (int64_t vertex = 0; !status && vertex < args->x.count; vertex++) {
        double birth = load_real(args->precision, args->births, vertex);
        if (!(birth > -INFINITY))
            status = ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                                 "the birth of point %" PRId64
                                 " is %g: it must be finite, or inf to leave the point out",
                                 vertex, birth);
    }
    return status;
}

static double birth_of(const isobit_rips_call *call, const void *births, int32_t vertex) {
    return load_real(call->graph.points.precision, births, vertex) + 0.0;
}

/* Of two components, the one whose first vertex came later ends. `rank` orders the vertices, so
 * that the forest's roots are those first ones. */
static bool merge_components(const isobit_rips_call *call, const void *births,
                             isobit_edge *by_birth, int32_t *ranks, int32_t *forest) {
    const int32_t n = (int32_t)call->graph.points.x.count;
    const isobit_edge *edges = call->graph.edges->items;
    for (int32_t vertex = 0; vertex < n; vertex++)
        by_birth[vertex] = (isobit_edge){{order_bits(birth_of(call, births, vertex)), vertex}};
    isobit_sort_edges(by_birth, n, BY_LENGTH, NULL);
    for (int32_t rank = 0; rank < n; rank++) ranks[edge_j(by_birth[rank])] = rank;
    bool fits = true;
    for (int64_t k = 0; k < call->graph.edges->count && fits; k++) {
        int32_t ends[] = {edge_i(edges[k]), edge_j(edges[k])};
        int32_t rank = join_ends(forest, make_edge(ranks[ends[0]], ranks[ends[1]], 0));
        if (rank < 0 || by_birth[rank].word[0] == edges[k].word[0]) continue;
        int32_t vertex = edge_j(by_birth[rank]);
        fits = isobit_add_bar(call, 0, birth_of(call, births, vertex),
                              value_from_order(edges[k].word[0]), &vertex, ends);
    }
    for (int32_t vertex = 0; vertex < n && fits; vertex++) {
        double birth = birth_of(call, births, vertex);
        if (birth <= call->graph.threshold && !forest[ranks[vertex]])
            fits = isobit_add_bar(call, 0, birth, INFINITY, &vertex, NULL);
        if (birth > call->graph.threshold && birth < INFINITY) isobit_mark_cut(call);
    }
    return fits;
}

static bool add_components(const isobit_rips_call *call, const void *births) {
    int64_t n = call->graph.points.x.count;
    isobit_edge *room = isobit_take(call->graph.budget, n, sizeof *room + 2 * sizeof(int32_t));
    bool fits = room && merge_components(call, births, room, (int32_t *)(room + n),
                                         (int32_t *)(room + n) + n);
    isobit_give(call->graph.budget, room);
    return fits;
}

isobit_status isobit_find_bars_with_births(const isobit_rips_call *call, const void *births,
                                           const isobit_request *request) {
    isobit_budget *budget = call->graph.budget;
    isobit_edge *edges = call->graph.edges->items;
    const int64_t count = call->graph.edges->count;
    isobit_sort_edges(edges, count, BY_LENGTH, NULL);
    double *times = isobit_take(budget, count, sizeof *times);
    isobit_rips_call ranked = *call;
    ranked.barcode = isobit_new_barcode(call);
    isobit_status status = ISOBIT_ERROR_LIMIT;
    if (times && ranked.barcode && add_components(call, births)) {
        for (int64_t k = 0, rank = 0; k < count; k++) {
            times[k] = value_from_order(edges[k].word[0]);
            if (times[k] != times[rank]) rank = k;
            edges[k].word[0] = length_bits((double)rank);
        }
        status = isobit_dispatch_call(request, &ranked);
    }
    if (!status && !isobit_adopt_ranked_bars(call, ranked.barcode, times))
        status = ISOBIT_ERROR_LIMIT;
    isobit_barcode_free(ranked.barcode);
    isobit_give(budget, times);
    return status;
}
