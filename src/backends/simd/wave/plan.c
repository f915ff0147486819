/* Chooses the tiles of a sweep. On Zen 3, long rows from L3 beat short ones from L2, so a tile is
 * sized for a core's share of the last cache. */
#include <math.h>

#include "backends/simd/wave/tiles.h"
#include "runtime/profile.h"

enum { MAX_STEPS = 32, ROWS_IN_2D = 8 };

/* Costs, in updates of a cell. */
#define LAYER_COST 0.5 /* more, in a layer */
#define EDGE_COST 0.7  /* more, along a moving edge, where H and E are not fused */
#define FETCH_COST 1.5 /* of bringing it to the cache, once for a tile's steps */

static int64_t known(int64_t bytes, int64_t usual) { return bytes > 0 ? bytes : usual; }

static int64_t bytes_per_cell(const wave_sweep *sweep) {
    const wave_grid *grid = sweep->grid;
    int64_t magnetic = wave_components(grid->mode, WAVE_H);
    int64_t arrays = grid->electric * (1 + grid->poles) + grid->sets * (2 + grid->poles) +
                     magnetic * (sweep->medium->inverse_mu[2] ? 2 : 1) +
                     (wave_has_derivative_work(sweep) ? grid->electric + 2 * grid->sets : 0);
    return arrays * grid->element_bytes;
}

static int64_t l3_share(const isobit_hardware *profile) {
    return known(isobit_l3_share(profile), 16 * ISOBIT_MIB / isobit_max(profile->cores, 1));
}

/* Sets the size of a tile, and returns how far it may shift over its steps. */
static int64_t fit_cache(const wave_sweep *sweep, int64_t lanes, const isobit_hardware *profile,
                         int64_t threads, wave_tile_axis axes[2]) {
    const wave_grid *grid = sweep->grid;
    int64_t room = isobit_max(isobit_min(l3_share(profile) / 2, 6 * ISOBIT_MIB),
                              2 * isobit_l2_share(profile, threads));
    int64_t cells = room / bytes_per_cell(sweep);
    if (grid->first_axis == 0) { /* `shift` planes of 2 shift rows, and `shift` rows left behind */
        int64_t rows = cells / grid->pitch, shift = (int64_t)sqrt((double)rows / 3);
        axes[0].size = 1;
        axes[1].size = isobit_max(2 * shift, 2 * axes[1].skew);
        return axes[1].size < axes[1].extent ? shift : rows / axes[1].extent;
    }
    int64_t most =
        isobit_divide_up(known(profile->l1_bytes, 32 * ISOBIT_KIB), lanes * grid->element_bytes);
    most = isobit_clamp(cells / (2 * ROWS_IN_2D * lanes), 1, most); /* leaves room for steps */
    int64_t width = isobit_divide_up(axes[1].extent, isobit_divide_up(axes[1].extent, most));
    axes[0].size = ROWS_IN_2D;
    axes[1].size = width + MAX_STEPS * axes[1].skew * (width == axes[1].extent);
    return cells / (width * lanes) - ROWS_IN_2D;
}

/* What a step costs along one axis of the dearest upright piece, and of an inverted one. */
typedef struct widths {
    double upright, inverted;
} widths;

static double fraction(double x) { return fmin(fmax(x, 0), 1); }

/* Places the cuts so that upright pieces cost the same: those at the ends shrink on one side only,
 * and have the layers. False if the cuts are too close for the steps. */
static bool place_cuts(wave_tile_axis *axis, int64_t pieces, int64_t steps, widths *costs) {
    double moved = (double)(steps * axis->skew), ends[2], layered = 0;
    double total = (double)axis->extent + LAYER_COST * (double)(axis->layers[0] + axis->layers[1]);
    double each = (total - (double)(pieces - 1) * moved) / (double)pieces;
    *costs = (widths){each, 0};
    axis->pieces = pieces;
    if (pieces == 1) return true;
    for (int end = 0; end < 2; end++) {
        double layer = (double)axis->layers[end];
        ends[end] = fmax(each - LAYER_COST * layer, each / (1 + LAYER_COST)) + moved / 2;
        layered = fmax(layered, layer - ends[end] + moved / 2);
    }
    axis->first_cut = (int64_t)(ends[0] + 0.5);
    axis->last_cut = axis->extent - (int64_t)(ends[1] + 0.5);
    int64_t between = axis->last_cut - axis->first_cut;
    if (each <= 0 || (pieces > 2 && between < (pieces - 2) * 2 * steps * axis->skew)) return false;
    if (pieces > 2) {
        double inner = (double)isobit_divide_up(between, pieces - 2) - moved;
        costs->upright = fmax(each, inner * (1 + LAYER_COST * fraction((layered - moved) / inner)));
    }
    costs->upright += EDGE_COST;
    costs->inverted = moved * (1 + LAYER_COST * fraction(layered / moved)) + EDGE_COST;
    return true;
}

typedef struct team {
    int64_t threads;
    double lateness;   /* of the last thread, in tasks: more and smaller ones make up for it */
    double round_cost; /* in the axes' units */
    double fetch_cost;
} team;

static double phase_cost(const team *it, int64_t tasks, double task_cost, int64_t steps) {
    if (!tasks) return 0;
    double turns = (double)isobit_divide_up(tasks, it->threads) + (tasks > 1 ? it->lateness : 0);
    return turns * task_cost * (1 + it->fetch_cost / (double)steps) +
           it->round_cost / (double)steps;
}

/* Cuts the axes, and returns the time of a step. */
static double try_cuts(const team *it, const int64_t pieces[2], int64_t steps,
                       wave_tile_axis axes[2]) {
    widths a, b;
    if (!place_cuts(&axes[0], pieces[0], steps, &a) || !place_cuts(&axes[1], pieces[1], steps, &b))
        return INFINITY;
    int64_t cuts[2] = {pieces[0] - 1, pieces[1] - 1};
    return phase_cost(it, pieces[0] * pieces[1], a.upright * b.upright, steps) +
           phase_cost(it, cuts[0] * pieces[1] + pieces[0] * cuts[1],
                      fmax(a.inverted * b.upright, a.upright * b.inverted), steps) +
           phase_cost(it, cuts[0] * cuts[1], a.inverted * b.inverted, steps);
}

/* Returns the steps of the cuts that should finish soonest. In 2-D the second axis stays whole: the
 * padding that ends a row also starts the next. */
static int64_t choose_cuts(const wave_grid *grid, const team *it, int64_t most_steps,
                           wave_tile_axis axes[2]) {
    wave_tile_axis tried[2] = {axes[0], axes[1]};
    int64_t chosen = most_steps;
    double best = try_cuts(it, (int64_t[]){1, 1}, chosen, tried);
    for (int64_t tasks = it->threads; tasks <= 4 * it->threads; tasks *= 2) {
        for (int64_t across = 1; across * across <= (grid->first_axis ? 1 : tasks); across++) {
            int64_t pieces[2] = {
                isobit_clamp(axes[0].extent / (2 * axes[0].skew), 1, tasks / across), across};
            for (int64_t steps = most_steps; steps > 0; steps -= 1 + steps / 6) {
                double time = try_cuts(it, pieces, steps, tried);
                if (time < best)
                    best = time, chosen = steps, axes[0] = tried[0], axes[1] = tried[1];
            }
        }
    }
    return chosen;
}

int64_t isobit_wave_plan_tiles(const wave_sweep *sweep, int64_t lanes,
                               const isobit_hardware *profile, int64_t threads,
                               wave_tile_axis axes[2]) {
    const wave_grid *grid = sweep->grid;
    for (int a = 0; a < 2; a++) {
        int axis = grid->first_axis + a;
        int64_t unit = axis == 2 ? lanes : 1;
        axes[a] = (wave_tile_axis){.extent = isobit_divide_up(grid->axes[axis].length, unit),
                                   .lag = isobit_divide_up(grid->radius - 1, unit),
                                   .lead = isobit_divide_up(grid->radius, unit),
                                   .pieces = 1};
        axes[a].layers[0] = grid->axes[axis].before / unit;
        axes[a].layers[1] =
            axes[a].extent - (grid->axes[axis].before + grid->axes[axis].model) / unit;
        axes[a].skew = axes[a].lag + axes[a].lead;
    }
    int64_t shift = fit_cache(sweep, lanes, profile, threads, axes);
    int64_t steps = isobit_clamp(shift / axes[0].skew, 1, isobit_min(sweep->steps, MAX_STEPS));

    /* A thread is worth waking if it would go through about as much as its L2 holds, and a round
     * costs it a sixteenth of that. */
    double l2_cells =
        (double)known(profile->l2_bytes, ISOBIT_MIB / 2) / (double)bytes_per_cell(sweep);
    double l2_units = l2_cells * (double)(axes[0].extent * axes[1].extent) / (double)grid->cells;
    team it = {(int64_t)fmin((double)(grid->cells * steps) / l2_cells, (double)threads),
               isobit_threads_are_uneven(profile, threads) ? 1 : 0.15, l2_units / 16, FETCH_COST};
    /* A small volume stays in L3, where more steps at once only add edges. */
    const int64_t held = isobit_min(it.threads * l3_share(profile) / 2, 16 * ISOBIT_MIB);
    if (grid->first_axis == 0 && grid->cells * bytes_per_cell(sweep) <= held) it.fetch_cost = 0;
    return it.threads > 1 ? choose_cuts(grid, &it, steps, axes) : steps;
}
