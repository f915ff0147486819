/* The windowed product in GEMM's register tiles: six pixels by a few vectors of outputs. A pixel's
 * terms are broadcast straight from the staged image, and the weights are GEMM's packed B. */
#include "backends/simd/window/output_tiles.h"
#include "backends/simd/window/routes.h"
#include "backends/simd/window/stage.h"
#include "numerics/vector/transpose.h"
#include "runtime/scratch.h"

#define TASK_PIXELS 224
#define FEWEST_SHARERS 3 /* tasks with the same weights, for those to be packed once */

typedef struct job {
    const isobit_window_call *call;
    staging layout;
    int64_t terms, group_outputs, block_outputs, blocks;
    int64_t task_rows, row_tasks; /* rows of y, counted through all images */
    int64_t staged_rows;
} job;

typedef struct workspace {
    real *weights, *totals; /* totals: block_outputs for each pixel */
    int64_t *offsets;
    const char **corners;
    real *staged;
} workspace;

enum { AREAS = 5 };

/* Where each part of a workspace ends, in bytes. Returns the last. */
static int64_t lay_out(const job *it, int64_t ends[AREAS]) {
    const int64_t size = sizeof(real),
                  pixels = it->task_rows * it->call->columns + LANES + TILE_ROWS;
    const int64_t bytes[AREAS] = {
        it->call->packed ? 0 : ISOBIT_RUN * it->block_outputs * size,
        pixels * it->block_outputs * size, ISOBIT_RUN * (int64_t)sizeof(int64_t),
        pixels * (int64_t)sizeof(char *),
        staged_length(&it->layout, it->call->channels / it->call->groups, it->staged_rows) * size};
    for (int i = 0; i < AREAS; i++)
        ends[i] = (i ? ends[i - 1] : 0) + isobit_round_up(bytes[i], ISOBIT_CACHE_LINE);
    return ends[AREAS - 1];
}

static workspace workspace_in(const job *it, char *scratch) {
    int64_t ends[AREAS];
    lay_out(it, ends);
    return (workspace){(real *)scratch, (real *)(scratch + ends[0]), (int64_t *)(scratch + ends[1]),
                       (const char **)(scratch + ends[2]), (real *)(scratch + ends[3])};
}

/* The rows of y from `row` that belong to one image, and to the task that ends at `end`. */
static int64_t rows_in_image(const isobit_window_call *call, int64_t row, int64_t end) {
    return isobit_min(end - row, call->rows - row % call->rows);
}

static void stage_pixels(const job *it, const workspace *space, int64_t group, int64_t first,
                         int64_t end) {
    const isobit_window_call *call = it->call;
    const char **corner = space->corners;
    real *staged = space->staged;
    for (int64_t row = first, count = 0; row < end; row += count) {
        count = rows_in_image(call, row, end);
        stage_rows(call, &it->layout,
                   row / call->rows * call->channels + group * (call->channels / call->groups),
                   row % call->rows, count, staged);
        for (int64_t i = 0; i < count; i++)
            for (int64_t j = 0; j < call->columns; j++)
                *corner++ =
                    (const char *)(staged + i * call->window.stride[0] * it->layout.row_length +
                                   j * call->window.stride[1] * it->layout.pixel_length);
        staged += rows_under(&call->window, count) * it->layout.row_length;
    }
    for (int i = 0; i < TILE_ROWS; i++) corner[i] = corner[-1];
}

/* Turns `pixels` of totals into `outputs` stretches of y, from element `at` on. */
static void deliver(const job *it, const real *totals, int64_t pixels, int64_t outputs,
                    const real *bias, int64_t at) {
    const isobit_window_call *call = it->call;
    const int64_t plane = call->rows * call->columns, pitch = it->block_outputs;
    for (int64_t output = 0; output < outputs; output += CHUNK) {
        int64_t count = isobit_min(CHUNK, outputs - output), first = at + output * plane;
        vec biases[CHUNK];
        UNROLL(c, CHUNK) {
            biases[c] = vsplat(bias && c < count ? bias[output + c] : (real)-0.0);
        }
        for (int64_t i = 0; i < pixels; i += LANES) {
            vec sums[CHUNK];
            vload_transposed(totals + i * pitch + output, pitch, sums);
            UNROLL(c, CHUNK) {
                if (c < count)
                    store_some((real *)call->y + first + c * plane + i,
                               vcanonical(sums[c] + biases[c]), pixels - i);
            }
        }
        for (int64_t c = 0; c < count && call->epilogue.run && pixels < plane; c++)
            call->epilogue.run(call->epilogue.user, first + c * plane, first + c * plane + pixels);
    }
    if (call->epilogue.run && pixels == plane)
        call->epilogue.run(call->epilogue.user, at, at + outputs * plane);
}

static void deliver_channels_last(const job *it, const real *totals, int64_t pixels,
                                  int64_t outputs, const real *bias, real *y) {
    for (int64_t i = 0; i < pixels; i++, totals += it->block_outputs, y += it->call->outputs)
        for (int64_t o = 0; o < outputs; o += LANES) {
            vec sums = vload(totals + o);
            if (bias) sums += load_some(bias + o, outputs - o);
            store_some(y + o, vcanonical(sums), outputs - o);
        }
}

/* Terms go by channel and then by tap, however the weights lie. */
static void pack_run(const job *it, int64_t output, int64_t start, const output_run *at, real *to) {
    const isobit_window_call *call = it->call;
    const real *weights = (const real *)call->weights + output * it->terms;
    const int64_t channels = call->channels / call->groups, taps = it->terms / channels;
    if (!call->channels_last || taps == 1 || channels == 1) {
        pack_panels(to, weights + start, 1, it->terms, at->length, at->outputs);
        return;
    }
    for (int64_t o = 0; o < at->outputs; o += PANEL, to += PANEL * at->length) {
        const int64_t count = isobit_min(PANEL, at->outputs - o);
        for (int64_t i = 0; count < PANEL && i < PANEL * at->length; i += LANES)
            vstore(to + i, vzero());
        for (int64_t l = 0; l < taps && l < at->length; l++) {
            const real *from =
                weights + o * it->terms + (start + l) % taps * channels + (start + l) / taps;
            const int64_t length = isobit_divide_up(at->length - l, taps);
            /* The same place in the next panel, or in the next run's first. */
            const real *ahead =
                o + PANEL < at->outputs ? from + PANEL * it->terms : from - o * it->terms + length;
            for (int64_t i = 0; i < PANEL; i++)
                for (int64_t c = 0; c < length + LINE; c += LINE)
                    __builtin_prefetch(ahead + i * it->terms + c, 0, 2);
            transpose_matrix(from, it->terms, count, length, to + l * PANEL, taps * PANEL);
        }
    }
}

static const real *packed_run(const job *it, int64_t group, int64_t output, int64_t start) {
    int64_t columns = isobit_round_up(it->group_outputs, PANEL),
            length = isobit_min(ISOBIT_RUN, it->terms - start);
    return (const real *)it->call->packed + group * columns * it->terms +
           isobit_packed_offset(start, length, output, columns, PANEL);
}

/* Neighbouring tasks share a block of outputs, and so its weights. */
static void run_task(const void *given, int64_t task, isobit_worker *worker) {
    const job *it = given;
    const isobit_window_call *call = it->call;
    workspace space = workspace_in(it, worker->scratch);
    int64_t first = task % it->row_tasks * it->task_rows,
            end = isobit_min(first + it->task_rows, call->images * call->rows);
    int64_t group = task / it->row_tasks / it->blocks,
            own = task / it->row_tasks % it->blocks * it->block_outputs;
    int64_t output = group * it->group_outputs + own, pixels = (end - first) * call->columns;
    output_run at = {space.offsets, space.weights,
                     .outputs = isobit_min(it->block_outputs, it->group_outputs - own),
                     .pitch = it->block_outputs};
    stage_pixels(it, &space, group, first, end);

    for (int64_t start = 0; start < it->terms; start += ISOBIT_RUN) {
        at.length = isobit_min(ISOBIT_RUN, it->terms - start), at.is_first = start == 0;
        list_offsets(call, &it->layout, start, at.length, space.offsets);
        if (call->packed)
            at.weights = packed_run(it, group, own, start);
        else
            pack_run(it, output, start, &at, space.weights);
        at.ahead = (const char *)(call->packed && start + at.length < it->terms
                                      ? packed_run(it, group, own, start + at.length)
                                      : at.weights);
        add_output_run(at, space.corners, pixels, space.totals);
        if (!isobit_advance(worker, pixels * at.outputs * at.length)) return;
    }
    const real *bias = call->bias ? (const real *)call->bias + output : NULL;
    if (call->channels_last) {
        deliver_channels_last(it, space.totals, pixels, at.outputs, bias,
                              (real *)call->y + first * call->columns * call->outputs + output);
        return;
    }
    for (int64_t row = first, count = 0; row < end; row += count) {
        count = rows_in_image(call, row, end);
        deliver(it, space.totals + (row - first) * call->columns * at.pitch, count * call->columns,
                at.outputs, bias,
                ((row / call->rows * call->outputs + output) * call->rows + row % call->rows) *
                    call->columns);
    }
}

/* A task is one panel of a group's outputs. */
static void pack_panel(const void *given, int64_t task, isobit_worker *worker) {
    const job *it = given;
    const int64_t panels = isobit_divide_up(it->group_outputs, PANEL), group = task / panels,
                  own = task % panels * PANEL;
    output_run at = {.outputs = isobit_min(PANEL, it->group_outputs - own)};
    for (int64_t start = 0; start < it->terms; start += ISOBIT_RUN) {
        at.length = isobit_min(ISOBIT_RUN, it->terms - start);
        pack_run(it, group * it->group_outputs + own, start, &at,
                 (real *)packed_run(it, group, own, start));
    }
    isobit_advance(worker, 0);
}

/* Tasks take whole images, or even parts of one. With few of them, the outputs are cut finer. */
static void cut_tasks(job *it, int64_t threads) {
    const isobit_window_call *call = it->call;
    int64_t plane = call->rows * call->columns, rows = call->images * call->rows,
            wanted = threads == 1 ? 1 : 4 * threads;
    if (plane >= TASK_PIXELS)
        it->task_rows = isobit_divide_up(call->rows, isobit_min(plane / TASK_PIXELS, call->rows));
    else
        it->task_rows =
            call->rows *
            isobit_divide_up(call->images, isobit_divide_up(call->images, TASK_PIXELS / plane));
    it->row_tasks = isobit_divide_up(rows, it->task_rows);
    int64_t blocks = isobit_max(isobit_divide_up(it->group_outputs, BLOCK_OUTPUTS),
                                isobit_divide_up(wanted, it->row_tasks * call->groups));
    it->block_outputs = isobit_round_up(isobit_max(isobit_divide_up(it->group_outputs, blocks),
                                                   isobit_min(it->group_outputs, 2 * PANEL)),
                                        isobit_max(PANEL, TILE_COLUMNS));
    it->blocks = isobit_divide_up(it->group_outputs, it->block_outputs);
    int64_t pieces = it->task_rows % call->rows ? 2 : it->task_rows / call->rows; /* of images */
    int64_t staged_rows =
        (it->task_rows - pieces) * call->window.stride[0] + pieces * rows_under(&call->window, 1);
    it->staged_rows =
        isobit_max(staged_rows, rows_under(&call->window, isobit_min(it->task_rows, call->rows)));
    it->layout = plan_broadcast_staging(call, call->channels / call->groups, it->staged_rows);
}

isobit_status product_by_outputs(const isobit_window_call *call, isobit_context *context) {
    job it = {.call = call,
              .terms = isobit_window_terms(call),
              .group_outputs = call->outputs / call->groups};
    int64_t threads = threads_for_product(call, context);
    cut_tasks(&it, threads);
    isobit_window_call shared = *call;
    real *packed = NULL;
    if (!call->packed && it.row_tasks >= FEWEST_SHARERS) {
        const int64_t panels = call->groups * isobit_divide_up(it.group_outputs, PANEL);
        shared.packed = packed =
            isobit_scratch_take(panels * PANEL * it.terms * (int64_t)sizeof(real));
        if (!packed) return ISOBIT_ERROR_MEMORY;
        it.call = &shared;
        isobit_run_tasks(context, pack_panel, &it, panels, threads, 0);
    }
    isobit_status status =
        isobit_run_tasks(context, run_task, &it, call->groups * it.blocks * it.row_tasks, threads,
                         lay_out(&it, (int64_t[AREAS]){0}));
    if (packed) isobit_scratch_give(packed);
    return status;
}
