/* The gradient by x, with pixels in lanes. A stride parts the pixels into phases, each of which
 * meets some of the taps. A tap that falls outside y adds a zero, which changes no sum from +0. */
#include "backends/simd/window/pixels.h"
#include "numerics/vector/transpose.h"
#include "runtime/scratch.h"

enum { SHORT_CHAIN = 8, SHORT_TARGETS = 2, TRANSPOSED_TERMS = 256 };

typedef struct job {
    const isobit_window_call *call;
    banding cut;
    real *transposed; /* each group's weights as terms x outputs; NULL if chains are short */
    int64_t taps;
} job;

/* A tap, with where it reads in a plane's copies. */
typedef struct tap {
    int64_t index, offset;
} tap;

typedef struct workspace {
    real *staged, *runs, *phases; /* runs: a tile's sums over the earlier runs of one tap */
    int64_t *offsets, *starts;    /* of each output's copies; and of each phase's taps */
    tap *taps;
} workspace;

static int64_t phase_length(const banding *cut) {
    return isobit_round_up(cut->band_rows * cut->across.places + LANES, LINE);
}

static int64_t lay_out(const job *it, char *scratch, workspace *space) {
    const banding *cut = &it->cut;
    const int64_t *stride = it->call->window.stride, size = sizeof(real);
    int64_t runs = staged_elements(cut) * size;
    int64_t phases = runs + cut->block_targets * TILE_COLUMNS * size;
    int64_t offsets = phases + stride[1] * cut->block_targets * phase_length(cut) * size;
    int64_t starts = offsets + cut->sources * 8, taps = starts + (stride[0] * stride[1] + 1) * 8;
    if (space)
        *space = (workspace){(real *)scratch,
                             (real *)(scratch + runs),
                             (real *)(scratch + phases),
                             (int64_t *)(scratch + offsets),
                             (int64_t *)(scratch + starts),
                             (tap *)(scratch + taps)};
    return taps + it->taps * (int64_t)sizeof(tap);
}

/* Tap t joins pixel q * stride + phase with place q + shift of y. */
static int64_t phase_of(const isobit_window *window, int axis, int64_t t) {
    int64_t stride = window->stride[axis];
    return ((t * window->dilation[axis] - window->padding[axis]) % stride + stride) % stride;
}

static int64_t shift_of(const isobit_window *window, int axis, int64_t t) {
    return (phase_of(window, axis, t) + window->padding[axis] - t * window->dilation[axis]) /
           window->stride[axis];
}

static walk walk_back(const isobit_window *window, int axis, int64_t pixels, int64_t places) {
    int64_t least = shift_of(window, axis, window->size[axis] - 1);
    int64_t step = window->stride[axis] == 1 ? window->dilation[axis] : 1;
    return (walk){places, isobit_divide_up(pixels, window->stride[axis]),
                  1,      (shift_of(window, axis, 0) - least) / step + 1,
                  least,  step};
}

static void list_taps(const job *it, const workspace *space) {
    const isobit_window *window = &it->call->window;
    const banding *cut = &it->cut;
    int64_t count = 0, phase = 0;
    for (; phase < window->stride[0] * window->stride[1]; phase++) {
        space->starts[phase] = count;
        for (int64_t i = 0; i < window->size[0]; i++) {
            if (phase_of(window, 0, i) != phase / window->stride[1]) continue;
            for (int64_t j = 0; j < window->size[1]; j++)
                if (phase_of(window, 1, j) == phase % window->stride[1])
                    space->taps[count++] =
                        (tap){i * window->size[1] + j,
                              tap_offset(
                                  cut, (shift_of(window, 0, i) - cut->down.shift) / cut->down.step,
                                  (shift_of(window, 1, j) - cut->across.shift) / cut->across.step)};
        }
    }
    space->starts[phase] = count;
    for (int64_t o = 0; o < cut->sources; o++)
        space->offsets[o] = o * cut->source_length * (int64_t)sizeof(real);
}

/* One phase of a member's band. */
typedef struct phase_sums {
    const real *staged;
    const tap *taps, *end;
    int64_t group, target, targets, pixels;
    pixel_rows out;
} phase_sums;

/* With so few outputs, the sum over the taps stays in registers too. */
INLINE void sum_short_chains(int rows, int64_t outputs, const job *it, const phase_sums *own,
                             int64_t target) {
    const int64_t taps = it->taps, terms = it->cut.targets * taps, pitch = it->cut.source_length;
    const real *weights = (const real *)it->call->weights + own->group * outputs * terms +
                          (own->target + target) * taps;
    real *out = own->out.first + target * own->out.pitch;
    for (int64_t i = 0, pixels = own->pixels; i < pixels; i += TILE_COLUMNS) {
        vec totals[SHORT_TARGETS][TILE_VECTORS] = {0};
        KEEP_ROLLED
        for (const tap *at = own->taps, *end = own->end; at < end; at++) {
            const real *y = (const real *)((const char *)(own->staged + i) + at->offset);
            vec sums[SHORT_TARGETS][TILE_VECTORS] = {0};
            KEEP_ROLLED
            for (int64_t o = 0; o < outputs; o++, y += pitch)
                UNROLL(r, rows)
                    UNROLL(v, TILE_VECTORS) {
                        vec weight = vsplat(weights[o * terms + r * taps + at->index]);
                        if (outputs == 1) /* the sign of a zero is lost in the total */
                            sums[r][v] = weight * vload(y + v * LANES);
                        else
                            sums[r][v] = vfma(weight, vload(y + v * LANES), sums[r][v]);
                    }
            UNROLL(r, rows)
                UNROLL(v, TILE_VECTORS) totals[r][v] += sums[r][v];
        }
        UNROLL(r, rows)
            UNROLL_BY(j, TILE_COLUMNS, LANES) {
                if (i + j < pixels)
                    store_some(out + r * own->out.pitch + i + j, totals[r][j / LANES],
                               pixels - i - j);
            }
    }
}

static void sum_long_chains(const job *it, const workspace *space, const phase_sums *own,
                            isobit_worker *worker) {
    static const real zero = 0; /* adding it last is starting from it */
    const int64_t outputs = it->cut.sources;
    const real *weights =
        it->transposed + (own->group * it->cut.targets + own->target) * it->taps * outputs;
    const pixel_rows runs = {space->runs, TILE_COLUMNS};
    pixel_run run = {.weights_pitch = it->taps * outputs, .targets = own->targets};
    for (int64_t i = 0; i < own->pixels; i += run.pixels) {
        const pixel_rows out = {own->out.first + i, own->out.pitch};
        run.pixels = tile_pixels(own->pixels - i);
        for (const tap *at = own->taps; at < own->end; at++) {
            run.staged = (const char *)(own->staged + i) + at->offset;
            for (int64_t start = 0; start < outputs; start += ISOBIT_RUN) {
                bool is_last = start + ISOBIT_RUN >= outputs;
                run.length = is_last ? outputs - start : ISOBIT_RUN;
                run.offsets = space->offsets + start;
                run.weights = weights + at->index * outputs + start;
                run.addend_count = 0;
                if (start) run.addends[run.addend_count++] = runs;
                if (is_last && at > own->taps) run.addends[run.addend_count++] = out;
                run.out = is_last ? out : runs;
                run.bias = is_last && at + 1 == own->end ? &zero : NULL;
                multiply_pixels(&run);
                if (!isobit_advance(worker, run.pixels * run.targets * run.length)) return;
            }
        }
    }
}

static void sum_phase(const job *it, const workspace *space, const phase_sums *own,
                      isobit_worker *worker) {
    const int64_t outputs = it->cut.sources;
    if (it->transposed && own->taps < own->end) {
        sum_long_chains(it, space, own, worker);
        return;
    }
    int64_t target = 0;
    for (; outputs > 1 && target + SHORT_TARGETS <= own->targets; target += SHORT_TARGETS)
        sum_short_chains(SHORT_TARGETS, outputs, it, own, target);
    for (; target < own->targets; target++) {
        if (outputs == 1)
            sum_short_chains(1, 1, it, own, target);
        else
            sum_short_chains(1, outputs, it, own, target);
    }
    isobit_advance(worker, own->pixels * own->targets * outputs * (own->end - own->taps));
}

/* One row of pixels from its phases, which lie `pitch` apart. */
INLINE void interleave(const real *phases, int64_t pitch, int64_t stride, int64_t width,
                       real *row) {
    for (int64_t j = 0; stride == 2 && j < width; j += 2 * LANES) {
        vec even = vload(phases + j / 2), odd = vload(phases + pitch + j / 2);
        __builtin_prefetch(row + j + 64 * LINE, 1), __builtin_prefetch(row + j + 65 * LINE, 1);
        store_some(row + j, vzip_low(even, odd), width - j);
        if (j + LANES < width) store_some(row + j + LANES, vzip_high(even, odd), width - j - LANES);
    }
    for (int64_t phase = 0; stride != 2 && phase < stride; phase++)
        for (int64_t j = phase, q = 0; j < width; j += stride) row[j] = phases[phase * pitch + q++];
}

static void sum_band(const job *it, const workspace *space, const band *own, int64_t i,
                     isobit_worker *worker) {
    const isobit_window_call *call = it->call;
    const banding *cut = &it->cut;
    const int64_t *stride = call->window.stride, width = call->width, plane = call->height * width;
    const int64_t top = own->row * stride[0], length = phase_length(cut);
    const int64_t rows = isobit_min(own->rows * stride[0], call->height - top);
    const int64_t at = ((own->member + i) * cut->targets + own->target) * plane + top * width;
    const bool is_strided = stride[0] * stride[1] > 1;
    real *x = (real *)call->by_x + at;
    phase_sums sums = {space->staged + i * cut->sources * cut->source_length,
                       .group = (own->member + i) % call->groups,
                       own->target,
                       own->targets,
                       own->rows * cut->across.places,
                       {x, plane}};
    for (int64_t down = 0; down < stride[0]; down++) {
        for (int64_t across = 0; across < stride[1]; across++) {
            const int64_t *start = space->starts + down * stride[1] + across;
            sums.taps = space->taps + start[0], sums.end = space->taps + start[1];
            if (is_strided)
                sums.out = (pixel_rows){space->phases + across * length, stride[1] * length};
            sum_phase(it, space, &sums, worker);
        }
        for (int64_t c = 0; is_strided && c < own->targets; c++) {
            const real *phases = space->phases + c * stride[1] * length;
            for (int64_t row = down; row < rows; row += stride[0], phases += cut->across.places)
                interleave(phases, length, stride[1], width, x + c * plane + row * width);
        }
    }
    if (rows == call->height)
        restore_strong_zeros(call, true, at, at + own->targets * plane, worker);
    for (int64_t c = 0; rows < call->height && c < own->targets; c++)
        restore_strong_zeros(call, true, at + c * plane, at + c * plane + rows * width, worker);
}

static void run_units(const void *given, int64_t task, isobit_worker *worker) {
    const job *it = given;
    const banding *cut = &it->cut;
    workspace space = {0};
    lay_out(it, worker->scratch, &space);
    list_taps(it, &space);
    const int64_t first = task * cut->task_units,
                  end = isobit_min(first + cut->task_units, cut->units);
    for (int64_t unit = first; unit < end && isobit_advance(worker, 0); unit++) {
        const band own = band_of(cut, unit);
        if (unit == first || !own.target) stage_band(cut, it->call->y, &own, space.staged);
        for (int64_t i = 0; i < own.members; i++) sum_band(it, &space, &own, i, worker);
    }
}

static void transpose_weights(const void *given, int64_t task, isobit_worker *worker) {
    const job *it = given;
    const int64_t outputs = it->cut.sources, terms = isobit_window_terms(it->call);
    const int64_t blocks = isobit_divide_up(terms, TRANSPOSED_TERMS);
    const int64_t at = task / blocks * outputs * terms, first = task % blocks * TRANSPOSED_TERMS;
    transpose_matrix((const real *)it->call->weights + at + first, terms, outputs,
                     isobit_min(TRANSPOSED_TERMS, terms - first),
                     it->transposed + at + first * outputs, outputs);
    isobit_advance(worker, 0);
}

isobit_status x_gradient_by_pixels(const isobit_window_call *call, isobit_context *context) {
    const int64_t terms = isobit_window_terms(call), threads = threads_for_product(call, context);
    job it = {call,
              {walk_back(&call->window, 0, call->height, call->rows),
               walk_back(&call->window, 1, call->width, call->columns), call->images * call->groups,
               call->outputs / call->groups, .targets = call->channels / call->groups},
              .taps = call->window.size[0] * call->window.size[1]};
    cut_bands(&it.cut, threads);
    if (it.cut.sources > SHORT_CHAIN) {
        it.transposed = isobit_scratch_take(call->outputs * terms * (int64_t)sizeof(real));
        if (!it.transposed) return ISOBIT_ERROR_MEMORY;
        isobit_run_tasks(context, transpose_weights, &it,
                         call->groups * isobit_divide_up(terms, TRANSPOSED_TERMS), threads, 0);
    }
    isobit_status status =
        isobit_run_tasks(context, run_units, &it, isobit_divide_up(it.cut.units, it.cut.task_units),
                         threads, lay_out(&it, NULL, NULL));
    if (it.transposed) isobit_scratch_give(it.transposed);
    return status;
}
