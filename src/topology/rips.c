/* The entry point of Vietoris-Rips persistence. */
#include <stdlib.h>

#include "runtime/check.h"
#include "runtime/dispatch.h"
#include "runtime/float_mode.h"
#include "topology/barcode.h"
#include "topology/births.h"
#include "topology/input.h"
#include "topology/range.h"

isobit_status isobit_refuse_dimension(void) {
    return ISOBIT_FAIL(ISOBIT_ERROR_LIMIT,
                       "the complex reaches a dimension that is too high to index: lower the "
                       "dimension or the threshold");
}

static isobit_status check_options(const isobit_rips_args *args) {
    if (args->input < ISOBIT_RIPS_INPUT_POINTS || args->input > ISOBIT_RIPS_INPUT_SPARSE)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "input %d is unknown", (int)args->input);
    if (args->modulus > INT32_MAX || !is_prime(args->modulus))
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                           "the modulus is %" PRId64 ": it must be a prime under 2^31",
                           args->modulus);
    isobit_view view;
    isobit_status status = isobit_check_precision(args->precision);
    if (!status) status = isobit_check_size("max_dim", args->max_dim);
    if (!status) status = isobit_require_host("x", args->x.data);
    if (!status && args->input == ISOBIT_RIPS_INPUT_SPARSE)
        status = isobit_require_host("ends", args->ends);
    return status ? status : isobit_view_points("x", args->x, 0, args->precision, &view);
}

static isobit_status compute(const isobit_rips_args *args, isobit_rips_call *call) {
    isobit_edges_call *graph = &call->graph;
    void *copies[2] = {NULL, NULL};
    double sign = args->births && args->threshold < 0 ? -1 : 1;
    isobit_status status =
        isobit_round_threshold(sign * args->threshold, args->precision, &graph->threshold);
    graph->threshold *= sign;
    if (!status && args->births) status = isobit_check_births(args);
    if (status) return status;
    call->barcode = isobit_new_barcode(call);
    if (!call->barcode) return ISOBIT_ERROR_LIMIT;
    if (call->from_points) {
        status =
            isobit_pair_points(&graph->points, args->x, args->x, ISOBIT_PAIRS_WITHIN, copies, NULL);
        if (!status) status = isobit_check_range(&graph->points, args->threshold);
        if (!status) status = isobit_check_extent(&graph->points);
    } else {
        bool cut = false;
        status = isobit_list_given_edges(args, graph, &cut);
        if (!cut) isobit_mark_complete(call);
    }
    int64_t shape[] = {args->x.count, args->max_dim};
    isobit_request request = {ISOBIT_FORMULA_RIPS, args->precision, shape, ISOBIT_ON_HOST};
    if (!status)
        status = args->births ? isobit_find_bars_with_births(call, args->births, &request)
                              : isobit_dispatch_call(&request, call);
    free(copies[0]);
    isobit_release(graph->budget, graph->edges);
    if (!status && !isobit_arrange_bars(call)) status = ISOBIT_ERROR_LIMIT;
    if (status) return status;
    return isobit_check_overflow(&graph->points, args->threshold,
                                 isobit_is_complete(call->barcode));
}

isobit_status isobit_rips(const isobit_rips_args *args, isobit_barcode **barcode) {
    isobit_rips_args own;
    isobit_budget budget;
    isobit_status status = isobit_import_struct(&own, sizeof own, args);
    if (!status) status = check_options(&own);
    if (!status) status = isobit_open_budget(&budget, own.memory_limit);
    if (status) return status;
    if (!barcode) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "the result is a null pointer");

    isobit_float_mode mode = isobit_enter_float_mode();
    isobit_list edges = {0};
    isobit_cloud counted = {.count = own.x.count};
    isobit_rips_call call = {
        .graph = {{own.precision, own.metric, own.coordinates, counted, counted, .within = true},
                  0,
                  &budget,
                  &edges},
        .from_points = own.input == ISOBIT_RIPS_INPUT_POINTS,
        .max_dim = own.max_dim,
        .modulus = (uint32_t)own.modulus,
        .simplices = own.simplices != 0,
        .cocycles = own.cocycles != 0};
    status = isobit_close_budget(&budget, compute(&own, &call),
                                 "set a threshold or lower it, ask for fewer dimensions");
    isobit_leave_float_mode(mode);
    if (status)
        isobit_barcode_free(call.barcode);
    else
        *barcode = call.barcode;
    return status;
}
