/* Max pooling with indices. Lanes hold neighbouring results of a row. */
#include <string.h>

#include "maps/functions.h"
#include "runtime/sizes.h"
#include "tensor/formulas.h"
#include "tensor/window_argmax.h"

isobit_kernel_fn VARIANT(isobit_run_window_argmax);

enum { TASK_RESULTS = 1 << 13 };

#define NO_TAP ((real_bits)1 << 31)

typedef struct job {
    isobit_window_argmax_call call;
    int64_t planes, planes_per_task;
    int64_t columns, padded_width; /* with room for whole vectors */
} job;

INLINE vec load_strided(const real *p, int64_t stride) {
#if !ISOBIT_IS_SCALAR
    if (stride == 2) return veven(vload(p), vload(p + LANES));
    if (stride > 2) return vgather(p, stride);
#endif
    return (void)stride, vload(p);
}

/* A tap is known by its distance from the window's corner, whose bits travel in a real's lane. */
static void offer_row(const job *own, const real *padded, int64_t distance, real *peaks,
                      real *taps) {
    const isobit_window window = own->call.args.window;
    for (int64_t at = 0; at < own->columns; at += LANES) {
        vec peak = vload(peaks + at), tap = vload(taps + at);
        for (int64_t j = 0, along = 0; j < window.size[1]; j++, along += window.dilation[1]) {
            vec x = load_strided(padded + at * window.stride[1] + along, window.stride[1]);
            vmask wins = (x > peak) | (x != x); /* NOLINT(misc-redundant-expression) */
            peak = vselect(wins, x, peak);
            tap = vselect(wins, real_of(raw_of(vzero()) + (real_bits)(distance + along)), tap);
        }
        vstore(peaks + at, vcanonical(peak)), vstore(taps + at, tap);
    }
}

/* For a window whose values are all minus infinity. */
static int64_t first_inside(const isobit_window_args *args, const int64_t corner[2]) {
    int64_t first[2];
    for (int axis = 0; axis < 2; axis++) {
        int64_t dilation = args->window.dilation[axis];
        int64_t skipped = isobit_divide_up(isobit_max(-corner[axis], 0), dilation);
        first[axis] = corner[axis] + skipped * dilation;
        if (skipped >= args->window.size[axis] ||
            first[axis] >= (axis ? args->width : args->height))
            return -1;
    }
    return first[0] * args->width + first[1];
}

static void pool_row(const job *own, int64_t plane, int64_t row, real *scratch) {
    const isobit_window_args *args = &own->call.args;
    const isobit_window window = args->window;
    const int64_t width = args->width, count = own->call.places[1];
    const int64_t top = row * window.stride[0] - window.padding[0];
    real *peaks = scratch + own->padded_width, *taps = peaks + own->columns;
    for (int64_t at = 0; at < own->columns; at += LANES)
        vstore(peaks + at, empty_max()), vstore(taps + at, real_of(raw_of(vzero()) + NO_TAP));
    for (int64_t i = 0, y = top; i < window.size[0]; i++, y += window.dilation[0]) {
        if (y < 0 || y >= args->height || !width) continue;
        const real *x = (const real *)args->x + (plane * args->height + y) * width;
        memcpy(scratch + window.padding[1], x, width * sizeof(real));
        offer_row(own, scratch, (y - top) * width, peaks, taps);
    }
    int64_t first = (plane * own->call.places[0] + row) * count,
            *indices = own->call.indices + first;
    memcpy((real *)args->y + first, peaks, count * sizeof(real));
    for (int64_t at = 0, left = -window.padding[1]; at < count; at++, left += window.stride[1]) {
        real_bits tap = 0;
        memcpy(&tap, taps + at, sizeof tap);
        indices[at] = tap == NO_TAP ? first_inside(args, (int64_t[]){top, left})
                                    : top * width + left + (int64_t)tap;
    }
}

static void run_task(const void *given, int64_t task, isobit_worker *worker) {
    const job *own = given;
    real *scratch = worker->scratch;
    for (int64_t i = 0; i < own->padded_width; i++) scratch[i] = -INFINITY;
    int64_t end = isobit_min((task + 1) * own->planes_per_task, own->planes);
    for (int64_t plane = task * own->planes_per_task; plane < end; plane++)
        for (int64_t row = 0; row < own->call.places[0]; row++) {
            pool_row(own, plane, row, scratch);
            if (!isobit_advance(worker, own->call.places[1])) return;
        }
}

isobit_status VARIANT(isobit_run_window_argmax)(const void *checked, isobit_context *context) {
    job own = {.call = *(const isobit_window_argmax_call *)checked};
    const isobit_window_args *args = &own.call.args;
    int64_t results = own.call.places[0] * own.call.places[1];
    own.planes = args->images * args->channels;
    own.planes_per_task = isobit_divide_up(TASK_RESULTS, results);
    own.columns = isobit_round_up(own.call.places[1], LANES);
    own.padded_width = args->width + 2 * args->window.padding[1] + LANES * args->window.stride[1];
    context->total_work = (double)own.planes * (double)results;
    int64_t tasks = isobit_divide_up(own.planes, own.planes_per_task);
    return isobit_run_tasks(context, run_task, &own, tasks, isobit_max_threads(context),
                            (own.padded_width + 2 * own.columns) * (int64_t)sizeof(real));
}
