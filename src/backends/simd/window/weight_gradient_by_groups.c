/* The gradient by the weights where a group has too few outputs to fill a vector. Lanes hold
 * different members, which are groups of one image or of several, and bands of their planes are
 * transposed to suit. */
#include <string.h>

#include "backends/simd/window/routes.h"
#include "backends/simd/window/stage.h"
#include "numerics/vector/transpose.h"

enum { CHAINS = 9, BAND_VECTORS = 384 };

typedef struct job {
    const isobit_window_call *call;
    real *to;
    staging layout; /* in vectors */
    int64_t members, channels, outputs, terms, padded_terms, band_rows, task_units;
} job;

typedef struct workspace {
    vec *x, *y, *sums[3]; /* for each output and term: the run's, the group's and the total */
    int64_t *term_offsets, *offsets;
} workspace;

static int64_t lay_out(const job *it, vec *scratch, workspace *space) {
    const int64_t pixels = it->band_rows * it->call->columns, sums = it->outputs * it->padded_terms;
    const int64_t y = it->channels * it->layout.channel_length, runs = y + it->outputs * pixels;
    if (space) {
        int64_t *offsets = (int64_t *)(scratch + runs + 3 * sums);
        *space = (workspace){scratch,
                             scratch + y,
                             {scratch + runs, scratch + runs + sums, scratch + runs + 2 * sums},
                             offsets,
                             offsets + it->padded_terms};
    }
    return (runs + 3 * sums) * (int64_t)sizeof(vec) + (it->padded_terms + pixels) * 8;
}

/* The planes are too many streams for the CPU's own prefetcher. Short ones fetch the next members'.
 */
static void transpose_planes(const real *from, int64_t pitch, int64_t lanes, int64_t count,
                             vec *to) {
    const int64_t ahead = pitch < 64 * LINE ? LANES * pitch : 8 * LINE;
    if (lanes < LANES) transpose_matrix(from, pitch, lanes, count, (real *)to, LANES);
    for (int64_t j = 0; lanes == LANES && j < count; j += LINE) {
        UNROLL(i, LANES) __builtin_prefetch(from + i * pitch + j + ahead, 0, 2);
        int64_t first = isobit_max(isobit_min(j, count - CHUNK), 0);
        transpose_strip(from + first, pitch, isobit_min(j + LINE, count) - first,
                        (real *)(to + first), LANES);
    }
}

/* The columns of padding stay zero from the start. */
static void stage_band(const job *it, const workspace *space, int64_t member, int64_t lanes,
                       int64_t row, int64_t rows) {
    const isobit_window_call *call = it->call;
    const int64_t top = row * call->window.stride[0] - call->window.padding[0];
    const int64_t plane = call->height * call->width, results = call->rows * call->columns;
    for (int64_t c = 0; c < it->channels; c++) {
        for (int64_t i = 0; i < rows_under(&call->window, rows); i++) {
            vec *to = space->x + c * it->layout.channel_length + i * it->layout.row_length +
                      call->window.padding[1];
            if (top + i < 0 || top + i >= call->height)
                memset(to, 0, (size_t)call->width * sizeof *to);
            else
                transpose_planes((const real *)call->x + (member * it->channels + c) * plane +
                                     (top + i) * call->width,
                                 it->channels * plane, lanes, call->width, to);
        }
    }
    for (int64_t o = 0; o < it->outputs; o++)
        transpose_planes((const real *)call->y + (member * it->outputs + o) * results +
                             row * call->columns,
                         it->outputs * results, lanes, rows * call->columns,
                         space->y + o * it->band_rows * call->columns);
}

/* Takes some chains on through pixels `begin` to `end` of the band. */
static void extend_chains(const workspace *space, const int64_t *term_offsets, const vec *y,
                          int64_t begin, int64_t end, vec *stored) {
    const char *corners[CHAINS];
    vec chains[CHAINS];
    UNROLL(t, CHAINS) {
        corners[t] = (const char *)space->x + term_offsets[t] * LANES, chains[t] = stored[t];
    }
    KEEP_ROLLED
    for (const int64_t *offsets = space->offsets; begin < end; begin++)
        UNROLL(t, CHAINS) {
            chains[t] = vfma(y[begin], *(const vec *)(corners[t] + offsets[begin]), chains[t]);
        }
    UNROLL(t, CHAINS) stored[t] = chains[t];
}

/* The last vector of members moves back to fill its lanes, and delivers only its own. */
static void sum_members(const job *it, workspace space, int64_t unit, isobit_worker *worker) {
    const isobit_window_call *call = it->call;
    const int64_t lanes = isobit_min(LANES, it->members), columns = call->columns;
    const int64_t member = isobit_min(unit * LANES, it->members - lanes),
                  skipped = unit * LANES - member;
    const int64_t count = it->outputs * it->padded_terms, pixels = call->rows * columns;
    for (int64_t i = 0; i < count; i++) space.sums[1][i] = space.sums[2][i] = NUMBER(-0.0);
    for (int64_t row = 0; row < call->rows; row += it->band_rows) {
        const int64_t rows = isobit_min(it->band_rows, call->rows - row), first = row * columns;
        stage_band(it, &space, member, lanes, row, rows);
        for (int64_t begin = first, end = 0; begin < first + rows * columns; begin = end) {
            end = isobit_min(begin / ISOBIT_RUN * ISOBIT_RUN + ISOBIT_RUN, first + rows * columns);
            for (int64_t l = 0; l < it->terms; l += CHAINS)
                for (int64_t o = 0; o < it->outputs; o++)
                    extend_chains(&space, space.term_offsets + l,
                                  space.y + o * it->band_rows * columns, begin - first, end - first,
                                  space.sums[0] + o * it->padded_terms + l);
            if (end % ISOBIT_RUN == 0 || end == pixels)
                carry(space.sums[0], space.sums[1], count, 0);
            if (end % ISOBIT_GROUP == 0 || end == pixels)
                carry(space.sums[1], space.sums[2], count, (real)-0.0);
            if (!isobit_advance(worker, (end - begin) * it->outputs * it->terms * lanes)) return;
        }
    }
    for (int64_t o = 0; o < it->outputs; o++)
        transpose_matrix((const real *)(space.sums[2] + o * it->padded_terms) + skipped, LANES,
                         it->terms, lanes - skipped,
                         it->to + (unit * LANES * it->outputs + o) * it->terms,
                         it->outputs * it->terms);
}

static void run_task(const void *given, int64_t task, isobit_worker *worker) {
    const job *it = given;
    const isobit_window_call *call = it->call;
    const int64_t columns = call->columns, first = task * it->task_units;
    workspace space = {0};
    memset(worker->scratch, 0, (size_t)lay_out(it, worker->scratch, &space));
    list_offsets(call, &it->layout, 0, it->terms, space.term_offsets);
    for (int64_t i = 0; i < it->band_rows; i++)
        for (int64_t j = 0; j < columns; j++)
            space.offsets[i * columns + j] =
                (i * call->window.stride[0] * it->layout.row_length + j * call->window.stride[1]) *
                (int64_t)sizeof(vec);
    for (int64_t unit = first; unit < first + it->task_units && unit * LANES < it->members; unit++)
        if (isobit_advance(worker, 0)) sum_members(it, space, unit, worker);
}

isobit_status weight_gradient_by_groups(const isobit_window_call *call, real *to,
                                        isobit_context *context) {
    job it = {call,
              to,
              .members = call->images * call->groups,
              call->channels / call->groups,
              call->outputs / call->groups,
              isobit_window_terms(call)};
    it.padded_terms = isobit_round_up(it.terms, CHAINS);
    it.band_rows =
        isobit_min(isobit_max(BAND_VECTORS / call->columns, 4 * call->window.size[0]), call->rows);
    const int64_t width = call->width + 2 * call->window.padding[1];
    it.layout =
        (staging){1, width, width, width * rows_under(&call->window, it.band_rows), 0, 1, 1};
    const int64_t threads = threads_for_product(call, context),
                  units = isobit_divide_up(it.members, LANES);
    it.task_units = isobit_divide_up(units, threads == 1 ? 1 : 4 * threads);
    return isobit_run_tasks(context, run_task, &it, isobit_divide_up(units, it.task_units), threads,
                            lay_out(&it, NULL, NULL));
}
