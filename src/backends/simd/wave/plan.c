/* Chooses the tiles of a sweep. On Zen 3, long rows from L3 beat short ones from L2, so a tile is
 * sized for a core's share of the last cache. */
#include <math.h>

#include "backends/simd/wave/tiles.h"

enum { MAX_STEPS = 32, ROWS_IN_2D = 8 };
/* Pieces stay long enough for edges that move this far. */
enum { MIN_SHIFT = 4 };

static int64_t known(int64_t bytes, int64_t usual) { return bytes > 0 ? bytes : usual; }

static int64_t bytes_per_cell(const wave_sweep *sweep) {
    const wave_grid *grid = sweep->grid;
    int64_t magnetic = 3 - grid->first_axis;
    int64_t arrays = grid->electric * (1 + grid->poles) + grid->sets * (2 + grid->poles) +
                     magnetic * (sweep->medium->inverse_mu[2] ? 2 : 1) +
                     (sweep->mode == WAVE_PROPAGATE ? 0 : grid->electric + 2 * grid->sets);
    return arrays * grid->element_bytes;
}

/* Sets the size of a tile, and returns how far it may shift over its steps. */
static int64_t fit_cache(const wave_sweep *sweep, int64_t lanes, const isobit_hardware *profile,
                         wave_tile_axis axes[2]) {
    const wave_grid *grid = sweep->grid;
    int64_t share = known(profile->l3_bytes, 16 * ISOBIT_MIB) / (2 * isobit_max(profile->cores, 1));
    int64_t room = isobit_max(isobit_min(share, 6 * ISOBIT_MIB), 2 * profile->l2_bytes);
    int64_t cells = room / bytes_per_cell(sweep);
    if (grid->first_axis == 0) { /* `shift` planes of 2 shift rows, and `shift` rows left behind */
        int64_t rows = cells / grid->pitch, shift = (int64_t)sqrt((double)rows / 3);
        axes[0].size = 1;
        axes[1].size = isobit_max(2 * shift, 2 * axes[1].skew);
        return axes[1].size < axes[1].extent ? shift : rows / axes[1].extent;
    }
    int64_t most =
        isobit_divide_up(known(profile->l1_bytes, 32 * ISOBIT_KIB), lanes * grid->element_bytes);
    int64_t width = isobit_divide_up(axes[1].extent, isobit_divide_up(axes[1].extent, most));
    axes[0].size = ROWS_IN_2D;
    axes[1].size = width + MAX_STEPS * axes[1].skew * (width == axes[1].extent);
    return cells / (width * lanes) - ROWS_IN_2D;
}

/* In 2-D the second axis stays whole: the padding that ends a row also starts the next. Twice as
 * many pieces as threads, where they cost no steps, let a thread that runs slower do less. */
static void cut_pieces(const wave_grid *grid, int64_t threads, int64_t steps,
                       wave_tile_axis axes[2]) {
    int64_t most[2];
    for (int a = 0; a < 2; a++)
        most[a] = isobit_max(axes[a].extent / (2 * isobit_max(axes[a].skew, MIN_SHIFT)), 1);
    if (grid->first_axis == 0)
        axes[1].pieces = isobit_min(isobit_divide_up(threads, most[0]), most[1]);
    axes[0].pieces = isobit_min(threads / axes[1].pieces, most[0]);
    if (threads > 1 && axes[0].extent >= 4 * axes[0].pieces * steps * axes[0].skew)
        axes[0].pieces *= 2;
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
        axes[a].skew = axes[a].lag + axes[a].lead;
    }
    int64_t shift = fit_cache(sweep, lanes, profile, axes);
    int64_t steps = isobit_clamp(shift / axes[0].skew, 1, isobit_min(sweep->steps, MAX_STEPS));

    /* A thread is worth waking if it would go through about as much as its L2 holds. */
    int64_t work = grid->cells * steps * bytes_per_cell(sweep);
    cut_pieces(grid, isobit_clamp(work / known(profile->l2_bytes, ISOBIT_MIB / 2), 1, threads),
               steps, axes);
    for (int a = 0; a < 2; a++)
        if (axes[a].pieces > 1)
            steps = isobit_min(steps, axes[a].extent / axes[a].pieces / (2 * axes[a].skew));
    return steps;
}
