/* The gradient by the weights, in the product's own tiles with two roles exchanged: a tile's rows
 * are terms of the product, and its sums go over the pixels. */
#include "backends/simd/window/output_tiles.h"
#include "backends/simd/window/routes.h"
#include "backends/simd/window/stage.h"
#include "numerics/vector/transpose.h"

enum { BLOCK_TERMS = 288, FEWEST_TERMS = 72 };

/* A task is a block of one group's outputs and channels, for `task_images`. */
typedef struct job {
    const isobit_window_call *call;
    real *to;
    staging layout;
    int64_t staged_rows; /* planes with no padding need none */
    int64_t taps, block_outputs, output_blocks, block_channels, channel_blocks, task_images;
} job;

typedef struct workspace {
    real *packed, *runs, *totals; /* the sum over a group of runs; and over groups or images */
    int64_t *offsets, *term_offsets;
    const char **corners;
    real *staged;
} workspace;

static int64_t lay_out(const job *it, char *scratch, workspace *space) {
    const int64_t size = sizeof(real),
                  terms = isobit_round_up(it->block_channels * it->taps + TILE_ROWS, 8);
    int64_t runs = ISOBIT_RUN * it->block_outputs * size;
    int64_t totals = runs + terms * it->block_outputs * size;
    int64_t offsets = totals + (totals - runs), term_offsets = offsets + ISOBIT_RUN * 8;
    int64_t corners = term_offsets + terms * 8, staged = corners + terms * 8;
    if (space)
        *space = (workspace){(real *)scratch,
                             (real *)(scratch + runs),
                             (real *)(scratch + totals),
                             (int64_t *)(scratch + offsets),
                             (int64_t *)(scratch + term_offsets),
                             (const char **)(scratch + corners),
                             (real *)(scratch + staged)};
    return staged + (it->staged_rows
                         ? staged_length(&it->layout, it->block_channels, it->staged_rows) * size
                         : 0);
}

/* Points the corners and offsets at a run of pixels. `part` is the call for this block's channels.
 */
static void find_pixels(const job *it, const isobit_window_call *part, const workspace *space,
                        int64_t plane, int64_t start, int64_t length) {
    const int64_t columns = part->columns, *stride = part->window.stride, row = start / columns;
    const int64_t row_step = stride[0] * it->layout.row_length, terms = part->channels * it->taps;
    const real *first = space->staged;
    if (!it->staged_rows)
        first = (const real *)part->x + plane * it->layout.channel_length + row * row_step;
    else
        stage_rows(part, &it->layout, plane, row, (start + length - 1) / columns - row + 1,
                   space->staged);
    for (int64_t l = 0; l < terms + TILE_ROWS; l++)
        space->corners[l] = (const char *)first + space->term_offsets[isobit_min(l, terms - 1)];
    for (int64_t l = 0, j = start % columns, top = 0; l < length; j = 0, top += row_step)
        for (int64_t end = isobit_min(length, l + columns - j); l < end; l++, j++)
            space->offsets[l] =
                (top + j * stride[1] * it->layout.pixel_length) * (int64_t)sizeof(real);
}

/* The totals start from -0, or for a sum of images from +0. */
static void run_task(const void *given, int64_t task, isobit_worker *worker) {
    const job *it = given;
    const isobit_window_call *call = it->call;
    workspace space = {0};
    lay_out(it, worker->scratch, &space);
    const int64_t channels = call->channels / call->groups, outputs = call->outputs / call->groups;
    const int64_t channel = task % it->channel_blocks * it->block_channels;
    const int64_t own = task / it->channel_blocks % it->output_blocks * it->block_outputs;
    const int64_t member = task / it->channel_blocks / it->output_blocks;
    const int64_t group = member % call->groups, first = member / call->groups;
    const int64_t output = group * outputs + own, pixels = call->rows * call->columns;
    isobit_window_call part = *call;
    part.groups = 1, part.channels = isobit_min(it->block_channels, channels - channel);
    const int64_t terms = part.channels * it->taps, count = terms * it->block_outputs;
    list_offsets(&part, &it->layout, 0, terms, space.term_offsets);
    for (int64_t i = 0; i < count + TILE_ROWS * it->block_outputs; i += LANES)
        vstore(space.totals + i, NUMBER(it->task_images > 1 ? 0.0 : -0.0));
    output_run at = {space.offsets, space.packed,
                     .outputs = isobit_min(it->block_outputs, outputs - own),
                     .pitch = it->block_outputs, .ahead = (const char *)space.packed};
    for (int64_t image = first; image < first + it->task_images; image++) {
        const real *y =
            (const real *)call->y +
            isobit_window_address(call, call->outputs, pixels, image * call->outputs + output, 0);
        for (int64_t start = 0; start < pixels; start += ISOBIT_RUN) {
            const bool is_alone = pixels <= ISOBIT_RUN;
            at.length = isobit_min(ISOBIT_RUN, pixels - start);
            at.is_first = !is_alone && start % ISOBIT_GROUP == 0;
            find_pixels(it, &part, &space, image * call->channels + group * channels + channel,
                        start, at.length);
            if (call->channels_last)
                pack_panels(space.packed, y + start * call->outputs, call->outputs, 1, at.length,
                            at.outputs);
            else
                pack_panels(space.packed, y + start, 1, pixels, at.length, at.outputs);
            add_output_run(at, space.corners, terms, is_alone ? space.totals : space.runs);
            const int64_t end = start + at.length;
            if (!is_alone && (end == pixels || end % ISOBIT_GROUP == 0))
                VARIANT(isobit_gemm_variant).add(space.totals, space.runs, count);
            if (!isobit_advance(worker, terms * at.outputs * at.length)) return;
        }
    }
    real *to = it->to + (first * call->outputs + output) * channels * it->taps;
    if (!call->channels_last)
        transpose_matrix(space.totals, at.pitch, terms, at.outputs, to + channel * it->taps,
                         channels * it->taps);
    for (int64_t tap = 0; call->channels_last && tap < it->taps; tap++)
        transpose_matrix(space.totals + tap * at.pitch, it->taps * at.pitch, part.channels,
                         at.outputs, to + tap * channels + channel, channels * it->taps);
}

isobit_status weight_gradient_by_outputs(const isobit_window_call *call, bool sums_images, real *to,
                                         isobit_context *context) {
    const isobit_window *window = &call->window;
    const int64_t channels = call->channels / call->groups, outputs = call->outputs / call->groups;
    const int64_t threads = threads_for_product(call, context);
    const int64_t members = sums_images ? call->groups : call->images * call->groups;
    job it = {call, to, .taps = window->size[0] * window->size[1],
              .task_images = sums_images ? call->images : 1};
    it.block_outputs = isobit_round_up(
        isobit_divide_up(outputs, isobit_divide_up(outputs, BLOCK_OUTPUTS)), TILE_COLUMNS);
    it.output_blocks = isobit_divide_up(outputs, it.block_outputs);
    int64_t blocks = isobit_min(isobit_divide_up(2 * threads - 1, members * it.output_blocks),
                                isobit_divide_up(channels * it.taps, FEWEST_TERMS));
    blocks = isobit_max(blocks, isobit_divide_up(channels * it.taps, BLOCK_TERMS));
    it.block_channels = isobit_divide_up(channels, blocks);
    it.channel_blocks = isobit_divide_up(channels, it.block_channels);
    it.layout = (staging){1, call->width, call->width, call->height * call->width, 0, 1, 1};
    if (window->padding[0] || window->padding[1] || call->channels_last) {
        int64_t rows = isobit_min((ISOBIT_RUN - 2) / call->columns + 2, call->rows);
        it.staged_rows = rows_under(window, rows);
        it.layout = plan_broadcast_staging(call, it.block_channels, it.staged_rows);
    }
    return isobit_run_tasks(context, run_task, &it, members * it.output_blocks * it.channel_blocks,
                            threads, lay_out(&it, NULL, NULL));
}
