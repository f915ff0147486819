/* One plane of y at a time, with a vector's lanes on neighbouring results. */
#include "backends/simd/window/routes.h"
#include "backends/simd/window/stage.h"

#define BAND_ELEMENTS 8192    /* staged at once, where a row allows */
#define PATCH_TERMS (1 << 22) /* between two looks at the call's progress, where a sum allows */

typedef enum window_op { WINDOW_MAX, WINDOW_SUM, WINDOW_PRODUCT } window_op;

typedef struct job {
    const isobit_window_call *call;
    window_op op;
    staging layout;
    int64_t terms, band_rows, bands, units, task_units;
    int64_t patch_rows, patch_columns; /* a patch is the whole band, unless its windows are large */
} job;

INLINE vec sum_run(window_op op, const char *corner, const int64_t *offsets, const real *weights,
                   int64_t first, int64_t end) {
    vec sum = NUMBER(op == WINDOW_MAX ? -INFINITY : 0);
    for (int64_t l = first; l < end; l++) {
        vec x = vload((const real *)(corner + offsets[l]));
        if (op == WINDOW_MAX) sum = maximum(sum, x);
        if (op == WINDOW_SUM) sum += x;
        if (op == WINDOW_PRODUCT) sum = vfma(vsplat(weights[l]), x, sum);
    }
    return sum;
}

INLINE vec sum_window(window_op op, const char *corner, const int64_t *offsets, const real *weights,
                      int64_t terms) {
    if (op == WINDOW_MAX || terms <= ISOBIT_RUN)
        return sum_run(op, corner, offsets, weights, 0, terms);
    vec total = NUMBER(-0.0);
    for (int64_t first = 0; first < terms; first += ISOBIT_GROUP) {
        vec group = NUMBER(-0.0);
        for (int64_t l = first; l < terms && l < first + ISOBIT_GROUP; l += ISOBIT_RUN)
            group += sum_run(op, corner, offsets, weights, l, isobit_min(l + ISOBIT_RUN, terms));
        total += group;
    }
    return total;
}

INLINE void sum_patch(window_op op, const job *it, const int64_t *offsets, const real *staged,
                      int64_t output, int64_t rows, int64_t columns, real *y) {
    const isobit_window_call *call = it->call;
    const real *weights =
        op == WINDOW_PRODUCT ? (const real *)call->weights + output * it->terms : NULL;
    const vec bias = vsplat(call->bias ? ((const real *)call->bias)[output] : (real)-0.0);
    const int64_t pitch = call->columns, terms = it->terms;
    const bool mean = call->pooling == ISOBIT_POOLING_MEAN;
    for (; rows > 0; rows--, y += pitch, staged += call->window.stride[0] * it->layout.row_length) {
        for (int64_t j = 0; j < columns; j += LANES) {
            vec sum = sum_window(op, (const char *)(staged + j), offsets, weights, terms);
            if (op == WINDOW_PRODUCT) sum += bias;
            if (op == WINDOW_SUM && mean) sum /= NUMBER(terms);
            store_some(y + j, vcanonical(sum), columns - j);
        }
    }
}

/* These two return false if the call was cancelled. */
static bool sum_band(const job *it, const int64_t *offsets, const real *staged, int64_t output,
                     int64_t band_rows, real *band, isobit_worker *worker) {
    const isobit_window_call *call = it->call;
    for (int64_t i = 0; i < band_rows; i += it->patch_rows) {
        for (int64_t j = 0; j < call->columns; j += it->patch_columns) {
            int64_t rows = isobit_min(it->patch_rows, band_rows - i),
                    columns = isobit_min(it->patch_columns, call->columns - j);
            const real *x = staged + i * call->window.stride[0] * it->layout.row_length + j;
            real *y = band + i * call->columns + j;
            if (it->op == WINDOW_MAX)
                sum_patch(WINDOW_MAX, it, offsets, x, output, rows, columns, y);
            if (it->op == WINDOW_SUM)
                sum_patch(WINDOW_SUM, it, offsets, x, output, rows, columns, y);
            if (it->op == WINDOW_PRODUCT)
                sum_patch(WINDOW_PRODUCT, it, offsets, x, output, rows, columns, y);
            if (!isobit_advance(worker, rows * columns * it->terms)) return false;
        }
    }
    return true;
}

static bool list_all_offsets(const job *it, int64_t *offsets, isobit_worker *worker) {
    for (int64_t first = 0; first < it->terms; first += PATCH_TERMS / 16) {
        if (first) isobit_report(worker);
        if (!isobit_advance(worker, 0)) return false;
        list_offsets(it->call, &it->layout, first, isobit_min(PATCH_TERMS / 16, it->terms - first),
                     offsets + first);
    }
    return true;
}

/* A unit is a band of rows in one plane of y. */
static void run_units(const void *given, int64_t task, isobit_worker *worker) {
    const job *it = given;
    const isobit_window_call *call = it->call;
    int64_t *offsets = worker->scratch;
    real *staged = (real *)(offsets + it->terms);
    if (!list_all_offsets(it, offsets, worker)) return;
    int64_t first = task * it->task_units, end = isobit_min(first + it->task_units, it->units),
            begin = -1, done = 0;
    for (int64_t unit = first; unit < end; unit++) {
        int64_t plane = unit / it->bands, row = unit % it->bands * it->band_rows,
                output = plane % call->outputs;
        int64_t rows = isobit_min(it->band_rows, call->rows - row),
                group = plane / (call->outputs / call->groups);
        stage_rows(call, &it->layout, group * (call->channels / call->groups), row, rows, staged);
        int64_t at = (plane * call->rows + row) * call->columns;
        if (!sum_band(it, offsets, staged, output, rows, (real *)call->y + at, worker)) return;
        if (begin < 0) begin = at;
        done = at + rows * call->columns;
        if (call->epilogue.run && (done - begin >= BAND_ELEMENTS / 4 || unit + 1 == end))
            call->epilogue.run(call->epilogue.user, begin, done), begin = -1;
    }
}

isobit_status run_by_planes(const isobit_window_call *call, isobit_context *context) {
    job it = {.call = call, .terms = isobit_window_terms(call)};
    it.op = call->weights                         ? WINDOW_PRODUCT
            : call->pooling == ISOBIT_POOLING_MAX ? WINDOW_MAX
                                                  : WINDOW_SUM;
    int64_t channels = call->channels / call->groups, phases = call->window.stride[1];
    int64_t row_elements =
        channels * call->window.stride[0] * plan_staging(call, phases, 1, 0).row_length;
    it.band_rows =
        isobit_min(isobit_max(BAND_ELEMENTS / row_elements, call->window.size[0]), call->rows);
    it.layout = plan_staging(call, phases, rows_under(&call->window, it.band_rows),
                             it.op == WINDOW_MAX ? -INFINITY : 0);
    it.bands = isobit_divide_up(call->rows, it.band_rows);
    it.patch_columns = isobit_round_up(isobit_divide_up(PATCH_TERMS, it.terms), LANES);
    it.patch_rows = isobit_divide_up(it.patch_columns, call->columns);
    it.units = call->images * call->outputs * it.bands;

    int64_t threads = isobit_useful_threads(context, context->total_work, 20000);
    it.task_units = isobit_divide_up(it.units, threads == 1 ? 1 : 4 * threads);
    int64_t bytes = it.terms * (int64_t)sizeof(int64_t) +
                    (channels * it.layout.channel_length + LANES) * (int64_t)sizeof(real);
    return isobit_run_tasks(context, run_units, &it, isobit_divide_up(it.units, it.task_units),
                            threads, bytes);
}
