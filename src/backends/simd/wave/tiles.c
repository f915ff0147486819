/* Tiling in time, and threads within a shot.
 *
 * Threads cut an axis into pieces. Each piece goes through a tile's steps alone, giving up its ends
 * as far as the stencil reaches; a later phase fills the valleys that this leaves at the cuts.
 * Within a piece or a valley, boxes lean backwards by the same reach. */
#include "backends/simd/wave/tiles.h"

typedef struct phase {
    const wave_sweep *sweep;
    const wave_variant *variant;
    wave_tile_axis axes[2];
    int64_t first_step, steps;
    int valleys; /* along how many axes its tasks are valleys */
} phase;

/* A task's share of an axis: between two edges that move with time. */
typedef struct region {
    int64_t from, to;
    int64_t slope; /* of `to`: -1 for a piece, 1 for a valley, 0 for the whole axis */
} region;

static int64_t count_regions(const wave_tile_axis *axis, bool valleys) {
    return !valleys ? axis->pieces : axis->pieces > 1 ? axis->pieces + 1 : 0;
}

/* The ends of a divided axis are cuts too, which balances the valleys among the threads. */
static region region_of(const wave_tile_axis *axis, bool valley, int64_t index) {
    if (axis->pieces == 1) return (region){0, axis->extent, 0};
    int64_t cut = axis->extent * index / axis->pieces;
    return valley ? (region){cut, cut, 1}
                  : (region){cut, axis->extent * (index + 1) / axis->pieces, -1};
}

static int64_t edge(const wave_tile_axis *axis, int64_t start, int64_t slope, int64_t step,
                    int half) {
    return start + slope * (step * axis->skew + half * (slope > 0 ? axis->lead : axis->lag));
}

static wave_span span_of(const wave_tile_axis *axis, region part, int64_t corner, int64_t step,
                         int half) {
    int64_t leaning = edge(axis, corner, -1, step, half);
    int64_t from = isobit_max(edge(axis, part.from, -part.slope, step, half), 0);
    int64_t to = isobit_min(edge(axis, part.to, part.slope, step, half), axis->extent);
    return (wave_span){isobit_max(from, leaning), isobit_min(to, leaning + axis->size)};
}

static int64_t area(const wave_span spans[2]) {
    return isobit_max(spans[0].to - spans[0].from, 0) * isobit_max(spans[1].to - spans[1].from, 0);
}

/* Takes the box with this corner through the phase's steps. Returns the area of its E. */
static int64_t run_tile(const phase *it, const region parts[2], const int64_t corner[2],
                        void *scratch) {
    int64_t done = 0;
    for (int64_t step = 0; step < it->steps; step++) {
        wave_box box = {.step = it->first_step + step};
        for (int half = 0; half < 2; half++)
            for (int a = 0; a < 2; a++)
                box.spans[half][a] = span_of(&it->axes[a], parts[a], corner[a], step, half);
        int64_t electric = area(box.spans[WAVE_E]);
        if (electric || area(box.spans[WAVE_H])) it->variant->update(it->sweep, &box, scratch);
        done += electric;
    }
    return done;
}

/* In the middle phase, the tasks that are valleys along the first axis come first. */
static int64_t count_tasks(const phase *it, bool first_is_valley) {
    int others = it->valleys - first_is_valley;
    if (others < 0 || others > 1) return 0;
    return count_regions(&it->axes[0], first_is_valley) * count_regions(&it->axes[1], others);
}

static void run_task(const void *job, int64_t task, isobit_worker *worker) {
    const phase *it = job;
    const wave_grid *grid = it->sweep->grid;
    bool first_is_valley = task < count_tasks(it, true);
    if (!first_is_valley) task -= count_tasks(it, true);
    int64_t across = it->axes[0].pieces + first_is_valley, corner[2], ends[2];
    region parts[2] = {region_of(&it->axes[0], first_is_valley, task % across),
                       region_of(&it->axes[1], it->valleys > first_is_valley, task / across)};
    for (int a = 0; a < 2; a++)
        ends[a] = parts[a].to + (parts[a].slope + 1) * it->steps * it->axes[a].skew;
    double unit_cells = (double)grid->cells / (double)(it->axes[0].extent * it->axes[1].extent);
    for (corner[1] = parts[1].from; corner[1] < ends[1]; corner[1] += it->axes[1].size) {
        for (corner[0] = parts[0].from; corner[0] < ends[0]; corner[0] += it->axes[0].size) {
            int64_t done = run_tile(it, parts, corner, worker->scratch);
            if (!isobit_advance(worker, (int64_t)((double)done * unit_cells))) return;
        }
    }
}

void isobit_wave_run_tiles(const wave_sweep *sweep, const wave_variant *variant, wave_team *team) {
    phase it = {.sweep = sweep, .variant = variant};
    int64_t most = isobit_wave_plan_tiles(sweep, variant->lanes, team->context->conditions->profile,
                                          team->threads, it.axes);
    for (; it.first_step < sweep->steps && !team->status; it.first_step += it.steps) {
        int64_t left = sweep->steps - it.first_step;
        it.steps = isobit_divide_up(left, isobit_divide_up(left, most));
        for (it.valleys = 0; it.valleys <= 2; it.valleys++) {
            int64_t tasks = count_tasks(&it, true) + count_tasks(&it, false);
            if (tasks) isobit_wave_share(team, run_task, &it, tasks);
        }
    }
}
