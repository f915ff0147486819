/* Split tiling for the threads within a shot, and time skewing for the cache.
 *
 * An axis is cut into pieces. In space and time each is an upright trapezoid: a thread takes it
 * through the steps alone, giving up its ends as far as the stencil reaches. A later phase fills
 * the inverted trapezoids that this leaves at the cuts. Within either, tiles are skewed by that
 * reach. */
#include "backends/simd/wave/tiles.h"

typedef struct tile_phase {
    const wave_sweep *sweep;
    const wave_tile_kernel *kernel;
    wave_tile_axis axes[2];
    int64_t first_step, steps;
    int inverted_axes; /* along how many its tasks are inverted trapezoids */
} tile_phase;

/* A task's share of an axis: between two edges that move with time. */
typedef struct region {
    int64_t from, to;
    int64_t slope; /* of `to`: -1 if upright, 1 if inverted */
} region;

static int64_t count_regions(const wave_tile_axis *axis, bool inverted) {
    return axis->pieces - inverted;
}

/* The first and the last lie so far outside that the ends of the axis never come free. */
static int64_t cut_of(const wave_tile_axis *axis, int64_t index, int64_t steps) {
    if (index == 0) return -steps * axis->skew;
    if (index == axis->pieces) return axis->extent + steps * axis->skew;
    return axis->first_cut +
           (axis->last_cut - axis->first_cut) * (index - 1) / isobit_max(axis->pieces - 2, 1);
}

static region region_of(const wave_tile_axis *axis, bool inverted, int64_t index, int64_t steps) {
    int64_t to = cut_of(axis, index + 1, steps);
    return inverted ? (region){to, to, 1} : (region){cut_of(axis, index, steps), to, -1};
}

static int64_t edge(const wave_tile_axis *axis, int64_t start, int64_t slope, int64_t step,
                    int half) {
    return start + slope * (step * axis->skew + half * (slope > 0 ? axis->lead : axis->lag));
}

static wave_span span_of(const wave_tile_axis *axis, region part, int64_t corner, int64_t step,
                         int half) {
    int64_t skewed = edge(axis, corner, -1, step, half);
    int64_t from = isobit_max(edge(axis, part.from, -part.slope, step, half), 0);
    int64_t to = isobit_min(edge(axis, part.to, part.slope, step, half), axis->extent);
    return (wave_span){isobit_max(from, skewed), isobit_min(to, skewed + axis->size)};
}

static int64_t area(const wave_span spans[2]) {
    return isobit_max(spans[0].to - spans[0].from, 0) * isobit_max(spans[1].to - spans[1].from, 0);
}

/* Takes the tile with this corner through the phase's steps. Returns the area of its E. */
static int64_t run_tile(const tile_phase *phase, const region parts[2], const int64_t corner[2],
                        void *scratch) {
    int64_t done = 0;
    for (int64_t step = 0; step < phase->steps; step++) {
        wave_tile_step tile = {.step = phase->sweep->first + phase->first_step + step};
        for (int half = 0; half < 2; half++)
            for (int a = 0; a < 2; a++)
                tile.spans[half][a] = span_of(&phase->axes[a], parts[a], corner[a], step, half);
        int64_t electric = area(tile.spans[WAVE_E]);
        if (electric || area(tile.spans[WAVE_H]))
            phase->kernel->update(phase->sweep, &tile, scratch);
        done += electric;
    }
    return done;
}

/* In the middle phase, the tasks that are inverted along the first axis come first. */
static int64_t count_tasks(const tile_phase *phase, bool first_is_inverted) {
    int others = phase->inverted_axes - first_is_inverted;
    if (others < 0 || others > 1) return 0;
    return count_regions(&phase->axes[0], first_is_inverted) *
           count_regions(&phase->axes[1], others);
}

static void run_task(const void *job, int64_t task, isobit_worker *worker) {
    const tile_phase *phase = job;
    const wave_grid *grid = phase->sweep->grid;
    bool first_is_inverted = task < count_tasks(phase, true);
    if (!first_is_inverted) task -= count_tasks(phase, true);
    int64_t across = count_regions(&phase->axes[0], first_is_inverted), corner[2], ends[2];
    region parts[2] = {region_of(&phase->axes[0], first_is_inverted, task % across, phase->steps),
                       region_of(&phase->axes[1], phase->inverted_axes > first_is_inverted,
                                 task / across, phase->steps)};
    for (int a = 0; a < 2; a++)
        ends[a] = parts[a].to + (parts[a].slope + 1) * phase->steps * phase->axes[a].skew;
    double unit_cells =
        (double)grid->cells / (double)(phase->axes[0].extent * phase->axes[1].extent);
    for (corner[1] = isobit_max(parts[1].from, 0); corner[1] < ends[1];
         corner[1] += phase->axes[1].size) {
        for (corner[0] = isobit_max(parts[0].from, 0); corner[0] < ends[0];
             corner[0] += phase->axes[0].size) {
            int64_t done = run_tile(phase, parts, corner, worker->scratch);
            if (!isobit_advance(worker, (int64_t)((double)done * unit_cells))) return;
        }
    }
}

void isobit_wave_run_tiles(const wave_sweep *sweep, const wave_tile_kernel *kernel,
                           isobit_context *context) {
    tile_phase phase = {.sweep = sweep, .kernel = kernel};
    int64_t threads = isobit_max_threads(context);
    int64_t most = isobit_wave_plan_tiles(sweep, kernel->lanes, context->conditions->profile,
                                          threads, phase.axes);
    for (; phase.first_step < sweep->steps && !isobit_stopped(context);
         phase.first_step += phase.steps) {
        int64_t left = sweep->steps - phase.first_step;
        phase.steps = isobit_divide_up(left, isobit_divide_up(left, most));
        for (phase.inverted_axes = 0; phase.inverted_axes <= 2; phase.inverted_axes++) {
            int64_t tasks = count_tasks(&phase, true) + count_tasks(&phase, false);
            if (tasks)
                isobit_run_tasks(context, run_task, &phase, tasks, threads,
                                 wave_scratch_bytes(sweep->grid));
        }
    }
}
