/* The gradient by x with the channels last. Each tap is a product of the pixels of y that it meets,
 * read in place, with its weights; the results are added to the pixels of x that they belong to. */
#include "backends/simd/window/output_tiles.h"
#include "backends/simd/window/routes.h"

enum { TASK_PLACES = 224 };

/* A task is some rows of x, counted through all images, for a block of one group's channels. */
typedef struct job {
    const isobit_window_call *call;
    int64_t block_channels, blocks, task_rows, row_tasks;
} job;

typedef struct workspace {
    real *weights, *sums;
    int64_t *offsets;
    const char **corners;
    real **targets;
} workspace;

static int64_t lay_out(const job *it, char *scratch, workspace *space) {
    const int64_t row = it->block_channels * (int64_t)sizeof(real),
                  pixels = it->task_rows * it->call->columns + TILE_ROWS;
    const int64_t sums = ISOBIT_RUN * row, offsets = sums + pixels * row;
    const int64_t corners = offsets + ISOBIT_RUN * 8, targets = corners + pixels * 8;
    if (space)
        *space =
            (workspace){(real *)scratch, (real *)(scratch + sums), (int64_t *)(scratch + offsets),
                        (const char **)(scratch + corners), (real **)(scratch + targets)};
    return targets + pixels * 8;
}

/* Lists the pairs of pixels that a tap joins, and counts them. */
static int64_t list_pairs(const isobit_window_call *call, const workspace *space, int64_t tap,
                          int64_t first, int64_t end, const real *y, real *x) {
    const isobit_window *window = &call->window;
    const int64_t stride = window->stride[1],
                  shift = tap % window->size[1] * window->dilation[1] - window->padding[1];
    const int64_t left = isobit_max(isobit_divide_up(-shift, stride), 0),
                  right = isobit_min(isobit_divide_up(call->width - shift, stride), call->columns);
    int64_t count = 0;
    for (int64_t row = first; row < end; row++) {
        int64_t place = isobit_window_place(call, 0, tap / window->size[1], row % call->height);
        int64_t start = (row / call->height * call->rows + place) * call->columns;
        for (int64_t j = left; place >= 0 && j < right; j++, count++) {
            space->corners[count] = (const char *)(y + (start + j) * call->outputs);
            space->targets[count] = x + (row * call->width + j * stride + shift) * call->channels;
        }
    }
    for (int64_t i = 0; count && i < TILE_ROWS; i++) space->corners[count + i] = space->corners[0];
    return count;
}

static void run_task(const void *given, int64_t task, isobit_worker *worker) {
    const job *it = given;
    const isobit_window_call *call = it->call;
    workspace space = {0};
    lay_out(it, worker->scratch, &space);
    const int64_t channels = call->channels / call->groups, outputs = call->outputs / call->groups;
    const int64_t terms = isobit_window_terms(call), group = task / it->row_tasks / it->blocks;
    const int64_t channel = task / it->row_tasks % it->blocks * it->block_channels;
    const int64_t first = task % it->row_tasks * it->task_rows,
                  end = isobit_min(first + it->task_rows, call->images * call->height);
    const real *weights = (const real *)call->weights + group * outputs * terms + channel;
    real *x = (real *)call->by_x + group * channels + channel;
    const int64_t width = isobit_min(it->block_channels, channels - channel);
    output_run at = {space.offsets, space.weights, .outputs = width, .pitch = it->block_channels,
                     .ahead = (const char *)space.weights};
    for (int64_t pixel = first * call->width; pixel < end * call->width; pixel++)
        for (int64_t c = 0; c < width; c += LANES)
            store_some(x + pixel * call->channels + c, vzero(), width - c);

    for (int64_t tap = 0; tap < terms / channels; tap++) {
        int64_t pairs =
            list_pairs(call, &space, tap, first, end, (const real *)call->y + group * outputs, x);
        for (int64_t start = 0; pairs && start < outputs; start += ISOBIT_RUN) {
            at.length = isobit_min(ISOBIT_RUN, outputs - start), at.is_first = start == 0;
            for (int64_t o = 0; o < at.length; o++)
                space.offsets[o] = (start + o) * (int64_t)sizeof(real);
            pack_panels(space.weights, weights + start * terms + tap * channels, terms, 1,
                        at.length, width);
            add_output_run(at, space.corners, pairs, space.sums);
            if (!isobit_advance(worker, pairs * width * at.length)) return;
        }
        for (int64_t i = 0; i < pairs; i++)
            for (int64_t c = 0; c < width; c += LANES) {
                real *total = space.targets[i] + c;
                store_some(total,
                           load_some(total, width - c) + vload(space.sums + i * at.pitch + c),
                           width - c);
            }
    }
}

isobit_status x_gradient_by_channels(const isobit_window_call *call, isobit_context *context) {
    const int64_t channels = call->channels / call->groups, rows = call->images * call->height;
    const int64_t threads = threads_for_product(call, context),
                  wanted = threads == 1 ? 1 : 4 * threads;
    job it = {.call = call};
    int64_t most_rows = isobit_divide_up(TASK_PLACES, call->columns) * call->window.stride[0];
    it.task_rows = isobit_divide_up(rows, isobit_divide_up(rows, most_rows));
    it.row_tasks = isobit_divide_up(rows, it.task_rows);
    int64_t blocks = isobit_max(isobit_divide_up(channels, BLOCK_OUTPUTS),
                                isobit_divide_up(wanted, it.row_tasks * call->groups));
    it.block_channels =
        isobit_round_up(isobit_divide_up(channels, blocks), isobit_max(PANEL, TILE_COLUMNS));
    it.blocks = isobit_divide_up(channels, it.block_channels);
    return isobit_run_tasks(context, run_task, &it, call->groups * it.blocks * it.row_tasks,
                            threads, lay_out(&it, NULL, NULL));
}
