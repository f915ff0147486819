/* The kernels of the windowed formulas: each chooses a route. */
#include "backends/simd/kernels.h"

#include "backends/simd/maps/lines.h"
#include "backends/simd/window/routes.h"
#include "backends/simd/window/stage.h"
#include "runtime/scratch.h"

enum { PIECE = 16384 };

/* The share of lanes that are in use when vectors hold `count` things. */
static double filling(int64_t count) {
    return (double)count / (double)isobit_round_up(count, LANES);
}

/* With outputs in lanes, weights are packed and results transposed, which takes about as long as
 * this many pixels and terms. With pixels, a tile needs two vectors of them to keep busy. */
static bool prefers_pixels(const isobit_window_call *call) {
    const double packing_pixels = call->packed ? 0 : 8, transposing_terms = 16;
    const int64_t pixels = call->rows * call->columns, terms = isobit_window_terms(call);
    double by_outputs = filling(call->outputs / call->groups) /
                        (1 + packing_pixels / (double)isobit_min(call->images * pixels, 224) +
                         transposing_terms / (double)terms);
    if (call->outputs / call->groups < 4 * LANES) by_outputs *= 0.9;
    return filling(pixels) * (pixels > LANES ? 0.92 : 0.65) > by_outputs;
}

isobit_status VARIANT(isobit_simd_window_product)(const void *given, isobit_context *context) {
    const isobit_window_call *call = given;
    const int64_t terms = isobit_window_terms(call);
    if (!isobit_window_results(call) || !terms || is_mostly_padding(call) ||
        (call->channels_last && terms > ISOBIT_GROUP))
        return VARIANT_FOR(isobit_reference_window_product, scalar)(call, context);
    context->total_work = (double)isobit_window_results(call) * (double)terms;
    if (suits_depthwise_by_channels(call)) return depthwise_by_channels(call, context);
    if (call->channels_last) return product_by_outputs(call, context);
    if (suits_depthwise(call)) return run_depthwise(call, context);
    if (isobit_window_is_compact(call) && prefers_pixels(call))
        return product_by_pixels(call, context);
    if (call->outputs / call->groups < FEWEST_TILE_OUTPUTS || terms > ISOBIT_GROUP)
        return run_by_planes(call, context);
    return product_by_outputs(call, context);
}

isobit_status VARIANT(isobit_simd_window_reduce)(const void *given, isobit_context *context) {
    const isobit_window_call *call = given;
    if (!isobit_window_results(call) || is_mostly_padding(call))
        return VARIANT_FOR(isobit_reference_window_reduce, scalar)(call, context);
    context->total_work = (double)isobit_window_results(call) * (double)isobit_window_terms(call);
    return (suits_depthwise(call) ? run_depthwise : run_by_planes)(call, context);
}

/* A NaN, or infinities of both signs, make the probe NaN. */
void restore_strong_zeros(const isobit_window_call *call, bool by_x, int64_t begin, int64_t end,
                          isobit_worker *worker) {
    real *all = by_x ? call->by_x : call->by_weights;
    vec probes[4] = {0};
    int64_t i = begin;
    for (; i + 4 * LANES <= end; i += 4 * LANES)
        UNROLL(v, 4) probes[v] += vload(all + i + v * LANES);
    for (; i < end; i += LANES) probes[0] += load_some(all + i, end - i);
    vec probe = probes[0] + probes[1] + (probes[2] + probes[3]);
    if (vall(probe == probe)) return; /* NOLINT(misc-redundant-expression) */
    for (i = begin; i < end && isobit_advance(worker, 0); i++)
        if (isnan(all[i]))
            all[i] = real_canonical(
                (real)VARIANT_FOR(isobit_define_window_gradient, scalar)(call, by_x, i, worker));
}

typedef struct whole_gradient {
    const isobit_window_call *call;
    bool by_x;
    int64_t count;
} whole_gradient;

static void restore_piece(const void *given, int64_t task, isobit_worker *worker) {
    const whole_gradient *it = given;
    restore_strong_zeros(it->call, it->by_x, task * PIECE,
                         isobit_min((task + 1) * PIECE, it->count), worker);
}

static isobit_status restore_whole(whole_gradient it, isobit_context *context) {
    return isobit_run_tasks(context, restore_piece, &it, isobit_divide_up(it.count, PIECE),
                            threads_for_pass(context, it.count), 0);
}

static isobit_status x_gradient(const isobit_window_call *call, isobit_context *context) {
    if (!call->channels_last)
        return (suits_depthwise(call) ? run_depthwise : x_gradient_by_pixels)(call, context);
    const int64_t count = call->images * call->channels * call->height * call->width;
    isobit_status status =
        (suits_depthwise_by_channels(call) ? depthwise_by_channels
                                           : x_gradient_by_channels)(call, context);
    return status ? status : restore_whole((whole_gradient){call, true, count}, context);
}

/* Tasks add up the images themselves if the weights alone give enough of them. */
static isobit_status weight_gradient(const isobit_window_call *call, isobit_context *context) {
    const int64_t outputs = call->outputs / call->groups, terms = isobit_window_terms(call);
    const int64_t count = call->outputs * terms, threads = threads_for_product(call, context);
    bool by_groups = call->channels_last
                         ? suits_depthwise_by_channels(call)
                         : outputs * terms <= 4096 &&
                               filling(outputs) < 0.75 * filling(call->images * call->groups);
    bool sums_images = !by_groups && call->images > 1 && call->images <= ISOBIT_RUN &&
                       call->rows * call->columns <= ISOBIT_GROUP &&
                       (threads == 1 || count >= 16384 * threads);
    lines images = {1, call->images, count, NULL, NULL, NULL};
    real *each = NULL;
    if (call->images > 1 && !sums_images) {
        int64_t elements = call->images * count;
        each = isobit_scratch_take((elements + run_elements(&images)) * (int64_t)sizeof(real));
        if (!each) return ISOBIT_ERROR_MEMORY;
        images.x = each, images.runs = each + elements;
    }
    real *to = each ? each : call->by_weights;
    isobit_status status = !by_groups ? weight_gradient_by_outputs(call, sums_images, to, context)
                           : call->channels_last ? depthwise_weight_gradient(call, to, context)
                                                 : weight_gradient_by_groups(call, to, context);
    if (!status && each) status = reduce_lines(&images, LINE_SUM, NULL, call->by_weights, context);
    if (each) isobit_scratch_give(each);
    return status ? status : restore_whole((whole_gradient){call, false, count}, context);
}

/* A later backend would write every element again, so one gradient may precede a refusal. */
isobit_status VARIANT(isobit_simd_window_gradient)(const void *given, isobit_context *context) {
    const isobit_window_call *call = given;
    if (!isobit_window_results(call) || !isobit_window_terms(call) || !call->height ||
        !call->width || !isobit_window_is_compact(call))
        return VARIANT_FOR(isobit_reference_window_gradient, scalar)(call, context);
    context->total_work = isobit_window_gradient_work(call);
    isobit_status status = call->by_x ? x_gradient(call, context) : ISOBIT_OK;
    return status || !call->by_weights ? status : weight_gradient(call, context);
}
