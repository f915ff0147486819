/* The entry points of nearest and greedy. */
#include <math.h>
#include <stdlib.h>

#include "runtime/check.h"
#include "runtime/dispatch.h"
#include "runtime/float_mode.h"
#include "topology/input.h"
#include "topology/range.h"

/* Where a length may overflow, the results wait in the budget, so that a refusal leaves the outputs
 * untouched. */
static isobit_status run_guarded(const isobit_request *request, const isobit_selection_call *call,
                                 const isobit_extent outputs[2]) {
    if (!(call->points.extremes & HAS_VAST) || !outputs[0].bytes)
        return isobit_dispatch_call(request, call);
    isobit_selection_call own = *call;
    own.indices = isobit_take(call->budget, outputs[0].bytes + outputs[1].bytes, 1);
    if (!own.indices) return ISOBIT_ERROR_LIMIT;
    int64_t count = outputs[0].bytes / (int64_t)sizeof *own.indices;
    own.lengths = own.indices + count;
    isobit_status status = isobit_dispatch_call(request, &own);
    if (!status)
        status = isobit_check_overflow(
            &call->points, INFINITY,
            !(definition_in(request->precision)->classify(own.lengths, count) & HAS_NON_FINITE));
    if (!status) memcpy(call->indices, own.indices, (size_t)outputs[0].bytes);
    if (!status) memcpy(call->lengths, own.lengths, (size_t)outputs[1].bytes);
    isobit_give(call->budget, own.indices);
    return status;
}

static isobit_status check_counts(isobit_formula formula, const isobit_selection_call *call) {
    const isobit_pairing *p = &call->points;
    bool is_greedy = formula == ISOBIT_FORMULA_GREEDY;
    int64_t most = isobit_max(p->y.count - (p->within && !is_greedy), 0);
    if (call->count < 0 || call->count > most)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                           "%s is %" PRId64 ", but there are %" PRId64 " points to choose from",
                           is_greedy ? "the count" : "k", call->count, most);
    if (is_greedy && call->count && (call->first < 0 || call->first >= most))
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                           "first is %" PRId64 ", outside the %" PRId64 " points", call->first,
                           most);
    return ISOBIT_OK;
}

static isobit_status check_outputs(const isobit_selection_call *call, int64_t rows,
                                   const isobit_points given[2], isobit_extent outputs[2]) {
    const isobit_pairing *p = &call->points;
    int64_t count = rows * call->count;
    isobit_status status = isobit_check_size("the size of the result", count);
    if (status) return status;
    outputs[0] = (isobit_extent){"indices", call->indices, count * (int64_t)sizeof(int64_t)};
    outputs[1] =
        (isobit_extent){"lengths", call->lengths, count * isobit_element_size(p->precision)};
    status = isobit_check_extents(outputs, 2, 2, NULL);
    for (int k = 0; !status && count && p->coordinates && k < (p->within ? 2 : 4); k++) {
        isobit_view input, out;
        isobit_precision precision = k % 2 ? p->precision : ISOBIT_F64; /* as wide as an index */
        isobit_view_points("x", given[k / 2], p->coordinates, p->precision, &input);
        isobit_view_points("out", (isobit_points){outputs[k % 2].first, 1, 0, 1}, count, precision,
                           &out);
        if (isobit_views_may_overlap(&input, &out))
            status = ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "an output overlaps the points");
    }
    return status;
}

static isobit_status select_points(isobit_formula formula, isobit_selection_call call,
                                   const isobit_points given[2], isobit_pairs pairs,
                                   int64_t memory_limit) {
    isobit_pairing *p = &call.points;
    isobit_budget budget;
    isobit_status status = isobit_check_precision(p->precision);
    if (!status) status = isobit_open_budget(&budget, memory_limit);
    if (status) return status;

    isobit_float_mode mode = isobit_enter_float_mode();
    void *copies[2] = {NULL, NULL};
    isobit_extent outputs[2];
    call.budget = &budget;
    status = isobit_pair_points(p, given[0], given[1], pairs, copies, NULL);
    if (!status) status = check_counts(formula, &call);
    if (!status)
        status =
            check_outputs(&call, formula == ISOBIT_FORMULA_GREEDY ? 1 : p->x.count, given, outputs);
    if (!status) status = isobit_check_range(p, INFINITY);
    if (!status) status = isobit_check_extent(p);
    int64_t shape[] = {p->y.count, p->coordinates, call.count};
    isobit_request request = {formula, p->precision, shape, ISOBIT_ON_HOST};
    if (!status) status = run_guarded(&request, &call, outputs);
    free(copies[0]);
    free(copies[1]);
    status = isobit_close_budget(&budget, status, "use fewer points");
    isobit_leave_float_mode(mode);
    return status;
}

isobit_status isobit_nearest(const isobit_nearest_args *args) {
    isobit_nearest_args own;
    isobit_status status = isobit_import_struct(&own, sizeof own, args);
    if (status) return status;
    isobit_selection_call call = {
        {.precision = own.precision, .metric = own.metric, .coordinates = own.coordinates},
        .count = own.k,
        .indices = own.indices,
        .lengths = own.lengths};
    return select_points(ISOBIT_FORMULA_NEAREST, call, (isobit_points[]){own.x, own.y}, own.pairs,
                         own.memory_limit);
}

isobit_status isobit_greedy(const isobit_greedy_args *args) {
    isobit_greedy_args own;
    isobit_status status = isobit_import_struct(&own, sizeof own, args);
    if (status) return status;
    isobit_selection_call call = {
        {.precision = own.precision, .metric = own.metric, .coordinates = own.coordinates},
        .count = own.count,
        .first = own.first,
        .indices = own.indices,
        .lengths = own.radii};
    return select_points(ISOBIT_FORMULA_GREEDY, call, (isobit_points[]){own.x, own.x},
                         ISOBIT_PAIRS_WITHIN, own.memory_limit);
}
