/* Resampling along one axis. Lanes hold the inner elements, or if there is one, neighbouring
 * results. */
#include <isobit/tensor.h>

#include "maps/range.h"
#include "runtime/sizes.h"
#include "tensor/formulas.h"

isobit_kernel_fn VARIANT(isobit_run_resample);

enum { TASK_WORK = 1 << 16, LINES_AT_ONCE = 32 };

/* A unit is one row of inner results; or a vector of results in a few lines, which share its taps.
 */
typedef struct job {
    isobit_resample_args args;
    int64_t units, units_across, task_units;
} job;

static void blend_rows(const isobit_resample_args *it, int64_t outer, int64_t output) {
    const real *x = (const real *)it->x + outer * it->inputs * it->inner;
    real *y = (real *)it->y + (outer * it->outputs + output) * it->inner;
    const int64_t *indices = it->indices + output, inner = it->inner, outputs = it->outputs,
                  end = it->taps * outputs;
    const double *weights = it->weights + output;
    for (int64_t i = 0; i < inner; i += LANES) {
        vec sum = NUMBER(-0.0);
        for (int64_t tap = 0; tap < end; tap += outputs)
            if (indices[tap] >= 0)
                sum = vfma(load_some(x + indices[tap] * inner + i, inner - i), NUMBER(weights[tap]),
                           sum);
        store_some(y + i, vcanonical(sum), inner - i);
    }
}

static void blend_lines(const isobit_resample_args *it, int64_t first, int64_t output) {
    const int64_t lines = isobit_min(LINES_AT_ONCE, it->outer - first),
                  count = isobit_min(LANES, it->outputs - output);
    vec sums[LINES_AT_ONCE];
    for (int64_t line = 0; line < lines; line++) sums[line] = NUMBER(-0.0);
    for (int64_t tap = 0; tap < it->taps && it->inputs; tap++) {
        int64_t indices[LANES];
        real weights[LANES], counted[LANES];
        for (int64_t lane = 0; lane < LANES; lane++) {
            const int64_t entry = tap * it->outputs + output + isobit_min(lane, count - 1);
            indices[lane] = isobit_max(it->indices[entry], 0);
            weights[lane] = (real)it->weights[entry],
            counted[lane] = (real)(it->indices[entry] >= 0);
        }
        const real *x = (const real *)it->x + first * it->inputs;
        for (int64_t line = 0; line < lines; line++, x += it->inputs) {
            vec terms = vzero();
            UNROLL(lane, LANES) {
                LANE(terms, lane) = x[indices[lane]];
            }
            sums[line] = vselect(vload(counted) > vzero(), vfma(terms, vload(weights), sums[line]),
                                 sums[line]);
        }
    }
    for (int64_t line = 0; line < lines; line++)
        store_some((real *)it->y + (first + line) * it->outputs + output, vcanonical(sums[line]),
                   count);
}

static void run_task(const void *given, int64_t task, isobit_worker *worker) {
    const job *own = given;
    const int64_t first = task * own->task_units,
                  count = isobit_min(own->task_units, own->units - first);
    for (int64_t i = 0, down = first / own->units_across, across = first % own->units_across;
         i < count; i++) {
        if (own->args.inner > 1)
            blend_rows(&own->args, down, across);
        else
            blend_lines(&own->args, down * LINES_AT_ONCE, across * LANES);
        if (++across == own->units_across) across = 0, down++;
    }
    isobit_advance(worker, count);
}

isobit_status VARIANT(isobit_run_resample)(const void *checked, isobit_context *context) {
    job own = {.args = *(const isobit_resample_args *)checked};
    const isobit_resample_args *it = &own.args;
    if (!it->outer || !it->outputs || !it->inner) return ISOBIT_OK;
    const bool by_rows = it->inner > 1;
    own.units_across = by_rows ? it->outputs : isobit_divide_up(it->outputs, LANES);
    own.units =
        own.units_across * (by_rows ? it->outer : isobit_divide_up(it->outer, LINES_AT_ONCE));
    own.task_units = isobit_divide_up(isobit_divide_up(TASK_WORK, it->taps),
                                      by_rows ? it->inner : LINES_AT_ONCE * LANES);
    context->total_work = (double)own.units;
    const int64_t tasks = isobit_divide_up(own.units, own.task_units);
    return isobit_run_tasks(context, run_task, &own, tasks,
                            isobit_useful_threads(context, (double)tasks, 1), 0);
}
