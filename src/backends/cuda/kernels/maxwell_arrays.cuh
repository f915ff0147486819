/* What happens between the steps: changes of scale, and the ways between the grid and the caller's
 * arrays. The definitions are in wave/shot.c, forward.c, model.c, scan.c and state.c. */
#include "backends/cuda/kernels/maxwell_grid.cuh"

/* The thread's place, if each cell of a box has a thread for each shot. */
struct box_place {
    int index[3];
    int64_t cell, shot;
};

INLINE box_place place_in_box(int planes, int rows, int columns) {
    uint64_t thread = (uint64_t)blockIdx.x * MAXWELL_THREADS + threadIdx.x;
    uint64_t row = thread / columns, plane = row / rows, shot = plane / planes;
    return {
        {(int)(plane - shot * planes), (int)(row - plane * rows), (int)(thread - row * columns)},
        (int64_t)(thread - shot * planes * rows * columns),
        (int64_t)shot};
}

INLINE box_place place_in_model(const maxwell_grid &grid) {
    return place_in_box(grid.axes[0].model, grid.axes[1].model, grid.axes[2].model);
}

/* The same, if each shot has some whole blocks. */
INLINE int64_t place_in_shot(int64_t shot_blocks, int64_t &shot) {
    shot = blockIdx.x / (uint32_t)shot_blocks;
    return (blockIdx.x - shot * shot_blocks) * MAXWELL_THREADS + threadIdx.x;
}

KERNEL(TYPED(maxwell_rescale), MAXWELL_THREADS, 8, maxwell_rescale_args) {
    int64_t shot, vector = place_in_shot(args.shot_blocks, shot);
    const int32_t *exponents = of_shot<int32_t>(args.exponents, shot);
    if (vector >= args.vectors || exponents[0] == exponents[1] || exponents[0] == WAVE_SILENT)
        return;
    double factor = power_of_two(exponents[1] - exponents[0]);
    real *first = of_shot<real>(args.state, shot) + vector * WIDTH;
    reals values = load(first);
    EACH(w, WIDTH) values.at[w] = flushed((real)(factor * values.at[w]));
    store(first, values);
}

KERNEL(TYPED(maxwell_snapshot), MAXWELL_THREADS, 8, maxwell_snapshot_args) {
    box_place it = place_in_model(args.grid);
    if (it.shot >= args.grid.shots) return;
    EACH(axis, 3) it.index[axis] += args.grid.axes[axis].before;
    site cell = site_at(args.grid, it.index[0], it.index[1], it.index[2]);
    double value = of_shot<real>(args.field, it.shot)[cell.at] *
                   power_of_two(-*of_shot<int32_t>(args.exponent, it.shot));
    of_shot<real>(args.picture, it.shot)[it.cell] = canonical((real)(args.unit * value));
}

INLINE int nearest_cell(const maxwell_axis &axis, int index) {
    return larger(0, smaller(index - axis.before, axis.model - 1));
}

/* The model's cell that a place on the grid takes, and the way to what the next place along each
 * axis takes. */
struct model_cell {
    int64_t at, steps[3];
};

INLINE model_cell cell_of(const maxwell_grid &grid, const int index[3]) {
    model_cell it = {};
    int64_t stride = 1;
    EACH(turn, 3) {
        const maxwell_axis &along = grid.axes[2 - turn];
        int nearest = nearest_cell(along, index[2 - turn]);
        it.at += nearest * stride;
        it.steps[2 - turn] = nearest_cell(along, index[2 - turn] + 1) > nearest ? stride : 0;
        stride *= along.model;
    }
    return it;
}

/* Without means, E's components take the node's value twice. */
INLINE int64_t electric_step(const maxwell_grid &grid, const model_cell &cell, int c) {
    return grid.sets == 1 ? 0 : c == 0 ? cell.steps[0] : c == 1 ? cell.steps[1] : cell.steps[2];
}

INLINE double mean(const void *cells, int64_t at, int64_t step) {
    const real *values = (const real *)cells;
    return values ? ((double)values[at] + values[at + step]) * 0.5 : 0;
}

INLINE box_place place_in_grid(const maxwell_grid &grid) {
    return place_in_box(grid.axes[0].length, grid.axes[1].length, grid.axes[2].length);
}

KERNEL(TYPED(maxwell_build), MAXWELL_THREADS, 6, maxwell_model_args) {
    const maxwell_grid &grid = args.grid;
    box_place it = place_in_grid(grid);
    if (it.shot > 0) return;
    model_cell cell = cell_of(grid, it.index);
    int64_t at = site_at(grid, it.index[0], it.index[1], it.index[2]).at;
    KEEP_ROLLED for (int c = 0; c < grid.sets; c++) {
        int64_t step = electric_step(grid, cell, c), in_set = c * grid.size + at;
        double loss = mean(args.sigma, cell.at, step) * args.loss_unit;
        KEEP_ROLLED for (int pole = 0; pole < args.poles; pole++) {
            double strength = mean(args.pole_strengths, pole * args.cells + cell.at, step) *
                              (args.relaxation[pole] * 0.5);
            ((real *)args.strengths)[pole * grid.sets * grid.size + in_set] = (real)strength;
            loss += strength;
        }
        double inverse = 1 / (mean(args.eps_r, cell.at, step) + loss);
        const char *marks = (const char *)args.conductors;
        bool conducts = marks && marks[cell.at] && marks[cell.at + step];
        ((real *)args.retain)[in_set] = conducts ? 0 : (real)(1 - 2 * loss * inverse);
        ((real *)args.respond)[in_set] = conducts ? 0 : (real)inverse;
    }
    EACH(c, 3) {
        if (!args.inverse_mu[c]) continue;
        int64_t outer = cell.steps[c == 2 ? 0 : 2], inner = cell.steps[c == 1 ? 0 : 1];
        double mu =
            (mean(args.mu_r, cell.at, inner) + mean(args.mu_r, cell.at + outer, inner)) * 0.5;
        ((real *)args.inverse_mu[c])[at] = (real)(1 / mu);
    }
}

KERNEL(TYPED(maxwell_scan), MAXWELL_THREADS, 8, maxwell_scan_args) {
    const wave_scan &scan = args.scan;
    int64_t thread = (int64_t)blockIdx.x * MAXWELL_THREADS + threadIdx.x;
    double low = INFINITY, high = -low;
    KEEP_ROLLED for (int64_t i = thread; i < scan.runs * scan.run_length;
                     i += gridDim.x * MAXWELL_THREADS) {
        int64_t run = scan.runs > 1 ? i / scan.run_length : 0;
        int64_t cell = scan.first + i + run * (scan.run_stride - scan.run_length);
        if (scan.marks && ((const char *)scan.marks)[cell]) continue;
        double added = 0;
        KEEP_ROLLED for (int pole = 0; pole < scan.poles; pole++) {
            added += scan.shares[pole] * ((const real *)scan.strengths)[pole * scan.cells + cell];
        }
        double value = (((const real *)scan.values)[cell] + added) *
                       (scan.factors ? ((const real *)scan.factors)[cell] : 1);
        low = smaller(value, low), high = isnan(value) ? INFINITY : larger(value, high);
    }
    for (int flipped = WARP / 2; flipped; flipped /= 2) {
        low = smaller(low, __shfl_xor_sync(ALL_LANES, low, flipped));
        high = larger(high, __shfl_xor_sync(ALL_LANES, high, flipped));
    }
    if (thread % WARP == 0) args.found[thread / WARP] = {low, high};
}

KERNEL(TYPED(maxwell_spread), MAXWELL_THREADS, 8, maxwell_cells_args) {
    const maxwell_grid &grid = args.grid;
    box_place it = place_in_grid(grid);
    if (it.shot >= grid.shots) return;
    const double *factors = of_shot<double>(args.factors, it.shot);
    real *term = of_shot<real>(args.term, it.shot);
    term += site_at(grid, it.index[0], it.index[1], it.index[2]).at;
    model_cell cell = cell_of(grid, it.index);
    KEEP_ROLLED for (int c = 0; c < grid.sets; c++) {
        double value = mean(args.cells, cell.at, electric_step(grid, cell, c));
        term[c * grid.size] = (real)(value * factors[0] * factors[1]);
    }
}

/* The indices that take a cell's value when they look `ahead` by 0 or 1. */
INLINE int first_index_of_cell(const maxwell_axis &axis, int cell, int ahead) {
    return cell == 0 ? 0 : axis.before + cell - ahead;
}

INLINE int last_index_of_cell(const maxwell_axis &axis, int cell, int ahead) {
    return cell == axis.model - 1 ? axis.length - 1 : axis.before + cell - ahead;
}

INLINE double share_of(const maxwell_axis &axis, int index, bool between) {
    bool both = nearest_cell(axis, index) == nearest_cell(axis, index + between);
    return both ? 1 : 0.5;
}

/* Adds what a cell has given to one set, whose values lie between the nodes along `between`. */
INLINE double add_cell_shares(const maxwell_grid &grid, const real *set, const int cell[3],
                              int between, double sum) {
    const maxwell_axis &x = grid.axes[0], &y = grid.axes[1], &z = grid.axes[2];
    KEEP_ROLLED for (int i = first_index_of_cell(x, cell[0], between == 0);
                     i <= last_index_of_cell(x, cell[0], 0); i++) {
        KEEP_ROLLED for (int j = first_index_of_cell(y, cell[1], between == 1);
                         j <= last_index_of_cell(y, cell[1], 0); j++) {
            double share = share_of(x, i, between == 0) * share_of(y, j, between == 1);
            if (between == 2) share *= 0.5;
            const real *row = set + site_at(grid, i, j, 0).at;
            KEEP_ROLLED for (int ahead = 0; ahead <= (between == 2); ahead++) {
                for (int k = first_index_of_cell(z, cell[2], ahead);
                     k <= last_index_of_cell(z, cell[2], ahead); k++)
                    sum += share * row[k];
            }
        }
    }
    return sum;
}

/* A thread adds all the shots to its cell, in their order. */
KERNEL(TYPED(maxwell_fold), MAXWELL_THREADS, 6, maxwell_cells_args) {
    const maxwell_grid &grid = args.grid;
    box_place it = place_in_model(grid);
    if (it.shot > 0) return;
    real total = ((real *)args.cells)[it.cell];
    KEEP_ROLLED for (int shot = 0; shot < grid.shots; shot++) {
        const real *term = of_shot<real>(args.term, shot);
        const double *factors = of_shot<double>(args.factors, shot);
        double sum = 0;
        KEEP_ROLLED for (int c = 0; c < grid.sets; c++) {
            sum =
                add_cell_shares(grid, term + c * grid.size, it.index, grid.sets > 1 ? c : -1, sum);
        }
        total += (real)(sum * factors[0] * factors[1]);
    }
    ((real *)args.cells)[it.cell] = canonical(total);
}

/* A saved exponent has 64 bits, but only the alignment of a value. */
enum { EXPONENT_BYTES = 8 };

KERNEL(TYPED(maxwell_move_part), MAXWELL_THREADS, 8, maxwell_part_args) {
    const maxwell_grid &grid = args.grid;
    box_place it = place_in_box(args.lengths[0], args.lengths[1], args.lengths[2]);
    if (it.shot >= grid.shots) return;
    int64_t at = 0;
    EACH(axis, 3) {
        int skipped = it.index[axis] < grid.axes[axis].before ? 0 : args.skips[axis];
        at += (it.index[axis] + skipped) * args.strides[axis];
    }
    char *saved = of_shot<char>(args.saved, it.shot);
    real *kept = (real *)(saved + EXPONENT_BYTES) + args.first_value + it.cell;
    real *live = of_shot<real>(args.array, it.shot) + at;
    *(args.saving ? kept : live) = *(args.saving ? live : kept);
    if (!args.saving || args.first_value + it.cell > 0) return;
    int32_t exponent = *of_shot<int32_t>(args.exponent, it.shot);
    ((int32_t *)saved)[0] = exponent, ((int32_t *)saved)[1] = exponent < 0 ? -1 : 0;
}

KERNEL(TYPED(maxwell_inspect), MAXWELL_THREADS, 8, maxwell_inspect_args) {
    int64_t shot, index = place_in_shot(args.shot_blocks, shot);
    if (index >= args.values) return;
    const char *saved = of_shot<char>(args.saved, shot);
    int32_t exponent = ((const int32_t *)saved)[0], sign = ((const int32_t *)saved)[1];
    real size = fabs(((const real *)(saved + EXPONENT_BYTES))[index]);
    if (index == 0) args.exponents[shot] = exponent;
    bool sound = sign == (exponent < 0 ? -1 : 0) && exponent >= -WAVE_MAX_EXPONENT &&
                 exponent <= WAVE_SILENT &&
                 size <= (exponent == WAVE_SILENT ? 0 : (real)WAVE_LARGEST_SAVED);
    if (!sound) args.damaged[shot] = 1;
}
