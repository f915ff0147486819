#include "wave/grid.h"

double isobit_wave_stencil(int radius, int m) {
    static const double weights[WAVE_MAX_RADIUS][WAVE_MAX_RADIUS] = {
        {1},
        {9. / 8, -1. / 24},
        {75. / 64, -25. / 384, 3. / 640},
        {1225. / 1024, -245. / 3072, 49. / 5120, -5. / 7168},
    };
    return weights[radius - 1][m];
}

/* Consecutive arrays start nine lines apart within a page, so that their rows use different sets of
 * the L1 cache. */
static int64_t staggered(const wave_grid *grid, int64_t size) {
    int64_t bytes = isobit_round_up(size * grid->element_bytes, 4 * ISOBIT_KIB);
    return (bytes + 9 * ISOBIT_CACHE_LINE) / grid->element_bytes;
}

/* Along a row, the gap is whole cache lines. */
static void lay_out_slab(wave_grid *grid, int axis) {
    wave_axis *along = &grid->axes[axis];
    int64_t granule = axis == 2 ? ISOBIT_CACHE_LINE / grid->element_bytes : 1;
    along->gap_begin = isobit_round_up(along->before, granule);
    along->gap =
        isobit_max(0, (along->before + along->model) / granule * granule - along->gap_begin);
    int64_t size = 1;
    for (int a = 2; a >= 0; a--) {
        along->slab_strides[a] = size;
        size *= (a == 2 ? grid->pitch : grid->axes[a].length) - (a == axis ? along->gap : 0);
    }
    along->slab_size = staggered(grid, size);
}

static int64_t append(int64_t *end, int64_t size) {
    *end += size;
    return *end - size;
}

static void lay_out_state(wave_grid *grid) {
    int64_t end = 0;
    for (int axis = 0; axis < 3; axis++) lay_out_slab(grid, axis);
    for (int half = 0; half < 2; half++)
        for (int c = 0; c < 3; c++)
            if (wave_has_component(grid->mode, half, c))
                grid->fields[half][c] = append(&end, grid->size);
    grid->polarization = append(&end, grid->poles * grid->electric * grid->size);
    for (int axis = 0; axis < 3; axis++)
        for (int half = 0; half < 2; half++)
            for (int c = 0; c < 3; c++)
                if (wave_has_term(grid->mode, half, c, axis))
                    grid->memory[half][c][axis] = append(&end, grid->axes[axis].slab_size);
    grid->state_size = end;
    for (int half = WAVE_E; half >= WAVE_H; half--) {
        WAVE_EACH_COMPONENT(grid, half, c) {
            for (int axis = grid->first_axis; axis < 3; axis++)
                grid->inverse_memory[half][c][axis] = append(&end, grid->axes[axis].slab_size);
        }
        *(half == WAVE_E ? &grid->recording_size : &grid->magnetic_recording_size) = end;
    }
}

static wave_axis lay_out_axis(const isobit_wave_problem *problem, int a) {
    int64_t low = problem->layers[2 * a].width, high = problem->layers[2 * a + 1].width;
    int64_t cells = problem->shape[a], before = isobit_max(low, 1);
    if (problem->layers_inside)
        return (wave_axis){
            .before = before, .model = cells - before - high, .length = cells, .cells = cells};
    return (wave_axis){.before = 1 + low,
                       .model = cells,
                       .length = 1 + low + cells + high,
                       .first_cell = 1 + low,
                       .cells = cells};
}

wave_grid isobit_wave_lay_out(const isobit_wave_problem *problem) {
    wave_mode mode = wave_mode_of(problem);
    int electric = wave_components(mode, WAVE_E);
    wave_grid grid = {
        .precision = problem->precision,
        .mode = mode,
        .first_axis = 3 - problem->axes,
        .radius = problem->order / 2,
        .poles = (int)problem->poles,
        .electric = electric,
        .sets = problem->average || problem->per_component || problem->layers_inside ? electric : 1,
        .averaged = problem->average && electric > 1 && !problem->per_component,
        .per_component = problem->per_component != 0,
        .axes = {{.model = 1, .length = 1, .cells = 1}},
        .element_bytes = isobit_element_size(problem->precision),
        .cells = 1,
        .model_cells = 1};
    for (int a = 0; a < problem->axes; a++) {
        wave_axis axis = grid.axes[grid.first_axis + a] = lay_out_axis(problem, a);
        grid.cells *= axis.length;
        grid.model_cells *= axis.cells;
    }
    for (int side = 0; side < 2 * problem->axes && grid.radius > 1; side++)
        grid.mirrored |= problem->conductors || problem->layers[side].width == 0;
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): the precision has been checked
    int64_t line = ISOBIT_CACHE_LINE / grid.element_bytes;
    grid.pitch = isobit_round_up(grid.axes[2].length + grid.radius, line);
    if (grid.pitch % (16 * line) == 0) grid.pitch += line; /* else rows share their cache sets */
    grid.axes[2].stride = 1;
    grid.axes[1].stride = grid.pitch;
    grid.axes[0].stride = (grid.axes[1].length + grid.radius) * grid.pitch;
    int64_t margin = line + grid.radius * grid.axes[grid.first_axis].stride;
    grid.origin = margin;
    grid.size = staggered(&grid, 2 * margin + grid.axes[0].length * grid.axes[0].stride);
    lay_out_state(&grid);
    return grid;
}
