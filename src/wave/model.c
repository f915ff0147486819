/* Coefficients are worked out in double, with + - * / alone, and rounded once. */
#include "wave/model.h"

#include <math.h>
#include <string.h>

#include "wave/values.h"

enum { LEAST_TASK_CELLS = 1 << 12, MOST_TASK_CELLS = 1 << 16 };

void isobit_wave_carve_sets(const wave_grid *grid, wave_arena *arena, void *arrays[3]) {
    for (int c = 0; c < 3; c++)
        arrays[c] = c < grid->sets ? wave_carve(arena, grid->size, grid->element_bytes) : arrays[0];
}

void isobit_wave_carve_model(wave_model *model, wave_arena *arena) {
    const wave_grid *grid = &model->grid;
    wave_medium *medium = &model->medium;
    *medium = (wave_medium){0};
    isobit_wave_carve_sets(grid, arena, medium->retain);
    isobit_wave_carve_sets(grid, arena, medium->respond);
    for (int pole = 0; pole < grid->poles; pole++)
        isobit_wave_carve_sets(grid, arena, medium->strengths[pole]);
    for (int c = grid->first_axis; c < 3 && model->problem.mu_r; c++)
        medium->inverse_mu[c] = wave_carve(arena, grid->size, grid->element_bytes);
    for (int axis = grid->first_axis; axis < 3; axis++) {
        for (int between = 0; between < 2; between++)
            for (int term = 0; term < WAVE_FILTER_TERMS; term++)
                medium->filters[axis][between][term] = wave_carve(
                    arena, axis == 2 ? grid->pitch : grid->axes[axis].length, grid->element_bytes);
    }
    model->taps = wave_carve(arena, model->problem.substeps * WAVE_TAPS, sizeof(double));
}

/* The stretch kappa + sigma / (alpha + j w eps0), inverted by the trapezoidal rule. A layer begins
 * half a cell beyond the last node; `depth` runs from 0 there to 1 half a cell before the wall. */
static void layer_filter(const isobit_wave_layer *layer, double depth, double loss_unit,
                         double terms[WAVE_FILTER_TERMS]) {
    double kappa = 1 + (layer->kappa - 1) * (depth * depth * depth);
    double shift = layer->alpha * (1 - depth) * loss_unit;
    double loss = shift + layer->sigma * (depth * depth) / kappa * loss_unit;
    terms[WAVE_GAIN] = (1 + shift) / (kappa * (1 + loss));
    terms[WAVE_DECAY] = (1 - loss) / (1 + loss);
    terms[WAVE_FEED] = terms[WAVE_GAIN] * (terms[WAVE_DECAY] - (1 - shift) / (1 + shift));
    terms[WAVE_INVERSE_GAIN] = 1 / terms[WAVE_GAIN];
}

/* A filter of zeros makes the low wall, and keeps the padding of a row at rest. */
static void build_filters(wave_model *model, int axis, int between) {
    const wave_grid *grid = &model->grid;
    const wave_axis *along = &grid->axes[axis];
    for (int64_t index = 0; index < (axis == 2 ? grid->pitch : along->length); index++) {
        bool high = index >= along->before;
        const isobit_wave_layer *layer =
            &model->problem.layers[2 * (axis - grid->first_axis) + high];
        int64_t half_cells = high ? 2 * (index - along->before - along->model) + 1 + between
                                  : 2 * (along->before - index) - 1 - between;
        double terms[WAVE_FILTER_TERMS] = {0};
        if (half_cells <= 0)
            terms[WAVE_GAIN] = terms[WAVE_INVERSE_GAIN] = 1;
        else if (half_cells <= 2 * layer->width)
            layer_filter(layer, (double)half_cells / (double)(2 * layer->width),
                         wave_loss_unit(&model->problem), terms);
        for (int term = 0; term < WAVE_FILTER_TERMS; term++)
            store_real(grid->precision, model->medium.filters[axis][between][term], index,
                       terms[term]);
    }
}

/* Lagrange's weights for the middle of each substep. */
static void build_taps(wave_model *model) {
    int64_t substeps = model->problem.substeps;
    for (int64_t substep = 0; substep < substeps; substep++) {
        double x = (double)(2 * substep + 1 - substeps) / (double)(2 * substeps);
        for (int tap = -WAVE_REACH; tap <= WAVE_REACH; tap++) {
            double weight = 1;
            for (int other = -WAVE_REACH; other <= WAVE_REACH; other++)
                if (other != tap) weight *= (x - other) / (tap - other);
            model->taps[substep * WAVE_TAPS + WAVE_REACH + tap] = weight;
        }
    }
}

/* Calls `visit` for each of `rows` rows, on the call's threads. */
typedef struct row_job {
    void (*visit)(const struct row_job *job, int64_t i, int64_t j, double *scratch);
    const wave_grid *grid;
    int64_t planes, rows, rows_per_task;
    const wave_model *model;
    void *cells, *const *arrays;
    double factors[2];
} row_job;

static void visit_rows(const void *given, int64_t task, isobit_worker *worker) {
    const row_job *job = given;
    int64_t end = isobit_min((task + 1) * job->rows_per_task, job->planes * job->rows);
    for (int64_t row = task * job->rows_per_task; row < end; row++)
        job->visit(job, row / job->rows, row % job->rows, worker->scratch);
    isobit_report(worker);
}

static void share_rows(row_job *job, int64_t planes, int64_t rows, isobit_context *context) {
    job->planes = planes;
    job->rows = rows;
    int64_t cells = job->grid->cells / (4 * isobit_max_threads(context));
    job->rows_per_task =
        isobit_divide_up(isobit_clamp(cells, LEAST_TASK_CELLS, MOST_TASK_CELLS), job->grid->pitch);
    isobit_run_tasks(context, visit_rows, job, isobit_divide_up(planes * rows, job->rows_per_task),
                     isobit_max_threads(context), wave_scratch_bytes(job->grid));
}

#define BYTES ((isobit_precision)0) /* as a precision: flags, which read as 0 or 1 */

/* Row (i, j) of the grid from the model's cells. `between` has a bit for each axis along which a
 * value is the mean of a node and the next. It needs a row of scratch after `row` for each. */
// NOLINTNEXTLINE(misc-no-recursion): one level for each bit
static void read_row(const wave_grid *grid, isobit_precision precision, const void *cells,
                     unsigned between, int64_t i, int64_t j, double *row) {
    const wave_axis *axes = grid->axes;
    int64_t length = axes[2].length, count = axes[2].model;
    if (!cells) {
        memset(row, 0, (size_t)length * sizeof *row);
    } else if (between & 4) {
        read_row(grid, precision, cells, between & 3, i, j, row);
        for (int64_t k = 0; k + 1 < length; k++) row[k] = (row[k] + row[k + 1]) / 2;
    } else if (between) {
        unsigned rest = between & (between - 1);
        double *next = row + grid->pitch;
        read_row(grid, precision, cells, rest, i, j, row);
        read_row(grid, precision, cells, rest, i + (between & 1), j + !(between & 1), next);
        for (int64_t k = 0; k < length; k++) row[k] = (row[k] + next[k]) / 2;
    } else {
        int64_t first =
            (wave_nearest_cell(&axes[0], i) * axes[1].model + wave_nearest_cell(&axes[1], j)) *
            count;
        double *inside = row + axes[2].before;
        if (precision == BYTES)
            for (int64_t k = 0; k < count; k++) inside[k] = ((const char *)cells)[first + k] != 0;
        else
            for (int64_t k = 0; k < count; k++) inside[k] = load_real(precision, cells, first + k);
        for (int64_t k = 0; k < axes[2].before; k++) row[k] = inside[0];
        for (int64_t k = axes[2].before + count; k < length; k++) row[k] = inside[count - 1];
    }
}

static void write_row(const wave_grid *grid, const double *row, void *array, int64_t i, int64_t j) {
    int64_t length = grid->axes[2].length, bytes = grid->element_bytes;
    char *to = (char *)array + wave_offset(grid, i, j, 0) * bytes;
    // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): a grid's precision is never BYTES
    ISOBIT_SCALAR_VARIANT(isobit_wave_round_values, grid->precision)(row, length, to);
    memset(to + length * bytes, 0, (size_t)((grid->pitch - length) * bytes));
}

static unsigned electric_means(const wave_grid *grid, int c) {
    return grid->sets > 1 ? 1U << c : 0;
}

static void build_electric_row(const wave_model *model, int c, int64_t i, int64_t j, double *loss) {
    const isobit_wave_problem *p = &model->problem;
    const wave_grid *grid = &model->grid;
    int64_t length = grid->axes[2].length;
    unsigned between = electric_means(grid, c);
    double *row = loss + grid->pitch, *other = row + grid->pitch, loss_unit = wave_loss_unit(p);
    read_row(grid, p->precision, p->sigma, between, i, j, loss);
    for (int64_t k = 0; k < length; k++) loss[k] *= loss_unit;
    for (int pole = 0; pole < grid->poles; pole++) {
        const char *strengths = p->pole_strengths;
        read_row(grid, p->precision, strengths + pole * grid->model_cells * grid->element_bytes,
                 between, i, j, row);
        for (int64_t k = 0; k < length; k++)
            loss[k] += row[k] *= model->medium.relaxation[pole] / 2;
        write_row(grid, row, model->medium.strengths[pole][c], i, j);
    }
    read_row(grid, p->precision, p->eps_r, between, i, j, row);
    double *retain = row, *respond = loss;
    for (int64_t k = 0; k < length; k++) {
        double inverse = 1 / (row[k] + loss[k]);
        retain[k] = 1 - 2 * loss[k] * inverse;
        respond[k] = inverse;
    }
    if (p->conductors) {
        read_row(grid, BYTES, p->conductors, between, i, j, other);
        for (int64_t k = 0; k < length; k++)
            if (other[k] == 1) retain[k] = respond[k] = 0;
    }
    write_row(grid, retain, model->medium.retain[c], i, j);
    write_row(grid, respond, model->medium.respond[c], i, j);
}

static void build_row(const row_job *job, int64_t i, int64_t j, double *row) {
    const wave_grid *grid = job->grid;
    const void *mu_r = job->model->problem.mu_r;
    for (int c = 0; c < grid->sets; c++) build_electric_row(job->model, c, i, j, row);
    for (int c = grid->first_axis; mu_r && c < 3; c++) {
        read_row(grid, grid->precision, mu_r, (grid->first_axis ? 6U : 7U) & ~(1U << c), i, j, row);
        for (int64_t k = 0; k < grid->axes[2].length; k++) row[k] = 1 / row[k];
        write_row(grid, row, job->model->medium.inverse_mu[c], i, j);
    }
}

void isobit_wave_build_tables(wave_model *model) {
    const isobit_wave_problem *p = &model->problem;
    const wave_grid *grid = &model->grid;
    wave_medium *medium = &model->medium;
    double step = wave_step(p), first_weight = isobit_wave_stencil(grid->radius, 0);
    for (int m = 0; m < grid->radius; m++)
        medium->ratios[m] = isobit_wave_stencil(grid->radius, m) / first_weight;
    for (int pole = 0; pole < grid->poles; pole++)
        medium->relaxation[pole] = 2 * step / (2 * p->pole_times[pole] + step);
    for (int axis = grid->first_axis; axis < 3; axis++) {
        medium->courant[axis] =
            WAVE_LIGHT_SPEED * step / p->spacing[axis - grid->first_axis] * first_weight;
        build_filters(model, axis, 0);
        build_filters(model, axis, 1);
    }
    build_taps(model);
}

void isobit_wave_build_model(wave_model *model, isobit_context *context) {
    const wave_grid *grid = &model->grid;
    isobit_wave_build_tables(model);
    row_job job = {.visit = build_row, .grid = grid, .model = model};
    share_rows(&job, grid->axes[0].length, grid->axes[1].length, context);
}

void isobit_wave_split_scale(double factor, int exponent, double factors[2]) {
    exponent = (int)isobit_clamp(exponent, -1600, 1600);
    factors[0] = ldexp(factor, exponent / 2);
    factors[1] = ldexp(1, exponent - exponent / 2);
}

static void spread_row(const row_job *job, int64_t i, int64_t j, double *row) {
    const wave_grid *grid = job->grid;
    for (int c = 0; c < grid->sets; c++) {
        read_row(grid, grid->precision, job->cells, electric_means(grid, c), i, j, row);
        for (int64_t k = 0; k < grid->axes[2].length; k++)
            row[k] = row[k] * job->factors[0] * job->factors[1];
        write_row(grid, row, job->arrays[c], i, j);
    }
}

void isobit_wave_spread(const wave_grid *grid, const void *cells, double factor, int exponent,
                        void *const arrays[3], isobit_context *context) {
    row_job job = {.visit = spread_row, .grid = grid, .cells = (void *)cells, .arrays = arrays};
    isobit_wave_split_scale(factor, exponent, job.factors);
    share_rows(&job, grid->axes[0].length, grid->axes[1].length, context);
}

/* How much of a cell's value an index takes. */
static double share_of(const wave_axis *axis, int64_t index, int64_t cell, bool between) {
    return ((wave_nearest_cell(axis, index) == cell) +
            (wave_nearest_cell(axis, index + between) == cell)) /
           2.0;
}

/* The first and the last index of the grid that can have a share of a cell's value. */
static int64_t first_index_of(const wave_axis *axis, int64_t cell) {
    return cell == 0 ? 0 : axis->before + cell - 1;
}

static int64_t last_index_of(const wave_axis *axis, int64_t cell) {
    return cell == axis->model - 1 ? axis->length - 1 : axis->before + cell;
}

static void add_row(const wave_grid *grid, const void *array, int64_t at, double share,
                    bool between, double *sums) {
    const wave_axis *axis = &grid->axes[2];
    for (int next = 0; next <= between; next++)
        for (int64_t k = 0; k < axis->length; k++)
            sums[wave_nearest_cell(axis, k + next)] +=
                (between ? share / 2 : share) * load_real(grid->precision, array, at + k);
}

static void fold_row(const row_job *job, int64_t x, int64_t y, double *sums) {
    const wave_grid *grid = job->grid;
    const wave_axis *axes = grid->axes;
    memset(sums, 0, (size_t)axes[2].model * sizeof *sums);
    for (int c = 0; c < grid->sets; c++) {
        unsigned between = electric_means(grid, c);
        for (int64_t i = first_index_of(&axes[0], x); i <= last_index_of(&axes[0], x); i++) {
            for (int64_t j = first_index_of(&axes[1], y); j <= last_index_of(&axes[1], y); j++) {
                double share =
                    share_of(&axes[0], i, x, between & 1) * share_of(&axes[1], j, y, between & 2);
                if (share > 0)
                    add_row(grid, job->arrays[c], wave_offset(grid, i, j, 0), share, between & 4,
                            sums);
            }
        }
    }
    for (int64_t z = 0, cell = (x * axes[1].model + y) * axes[2].model; z < axes[2].model; z++) {
        double term = round_real(grid->precision, sums[z] * job->factors[0] * job->factors[1]);
        store_real(grid->precision, job->cells, cell + z,
                   load_real(grid->precision, job->cells, cell + z) + term);
    }
}

void isobit_wave_fold(const wave_grid *grid, void *const arrays[3], double factor, int exponent,
                      void *cells, isobit_context *context) {
    row_job job = {.visit = fold_row, .grid = grid, .cells = cells, .arrays = arrays};
    isobit_wave_split_scale(factor, exponent, job.factors);
    share_rows(&job, grid->axes[0].model, grid->axes[1].model, context);
}
