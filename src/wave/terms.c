#include "wave/terms.h"

#include <math.h>
#include <string.h>

#include "wave/rows.h"

static int half_of(int material) { return material == WAVE_BY_MU ? WAVE_H : WAVE_E; }

static bool has_terms(const wave_grid *grid, wave_extras extras, int material) {
    if (material >= WAVE_BY_POLE) return extras.poles && material < WAVE_BY_POLE + grid->poles;
    return material != WAVE_BY_MU || extras.mu_r;
}

wave_terms isobit_wave_carve_terms(const wave_grid *grid, wave_extras extras, wave_arena *arena) {
    wave_terms terms = {0};
    for (int material = 0; material < WAVE_MATERIALS; material++)
        if (has_terms(grid, extras, material))
            isobit_wave_carve_sets(grid, half_of(material), arena, terms.arrays[material]);
    return terms;
}

void isobit_wave_carve_memories(const wave_grid *grid, wave_extras extras, wave_terms *terms,
                                wave_arena *arena) {
    for (int material = WAVE_BY_MU; material < WAVE_MATERIALS; material++) {
        if (!has_terms(grid, extras, material)) continue;
        WAVE_EACH_COMPONENT(grid, half_of(material), c) {
            terms->memories[material][c] = wave_carve(arena, grid->size, grid->element_bytes);
        }
    }
}

void isobit_wave_split_scale(double factor, int exponent, double factors[2]) {
    exponent = (int)isobit_clamp(exponent, -1600, 1600);
    factors[0] = ldexp(factor, exponent / 2);
    factors[1] = ldexp(1, exponent - exponent / 2);
}

/* One material, between the caller's cells and the grid. */
typedef struct transfer {
    const wave_grid *grid;
    int half;
    char *cells;
    void *const *arrays;
    double factors[2];
} transfer;

static transfer transfer_of(const wave_model *model, wave_directions directions,
                            const wave_terms *terms, int material, double unit, int exponent) {
    transfer job = {&model->grid,
                    half_of(material),
                    directions.all[isobit_min(material, WAVE_BY_POLE)],
                    terms->arrays[material],
                    {0}};
    if (job.cells && material > WAVE_BY_POLE)
        job.cells += (material - WAVE_BY_POLE) * wave_material_bytes(model, WAVE_E);
    if (material == WAVE_BY_SIGMA) unit *= wave_loss_unit(&model->problem);
    isobit_wave_split_scale(-unit, exponent, job.factors);
    return job;
}

static void spread_row(const void *given, int64_t i, int64_t j, double *row) {
    const transfer *job = given;
    const wave_grid *grid = job->grid;
    WAVE_EACH_SET(grid, job->half, c) {
        isobit_wave_read_row(grid, grid->precision, job->cells, job->half, c, i, j, row);
        for (int64_t k = 0; k < grid->axes[2].length; k++)
            row[k] = row[k] * job->factors[0] * job->factors[1];
        isobit_wave_write_row(grid, row, job->arrays[c], wave_offset(grid, i, j, 0));
    }
}

void isobit_wave_spread(const wave_model *model, wave_directions changes, int exponent,
                        const wave_terms *terms, isobit_context *context) {
    const wave_grid *grid = &model->grid;
    for (int material = 0; material < WAVE_MATERIALS; material++) {
        if (!has_terms(grid, wave_extras_of(changes), material)) continue;
        transfer job = transfer_of(model, changes, terms, material, 1, exponent);
        isobit_wave_visit_rows(grid, spread_row, &job, grid->axes[0].length, grid->axes[1].length,
                               context);
    }
}

/* How much of a cell's value an index takes. */
static double share_of(const wave_axis *axis, int64_t index, int64_t cell, bool between) {
    return ((wave_nearest_cell(axis, index) == cell) +
            (wave_nearest_cell(axis, index + between) == cell)) /
           2.0;
}

/* The first and the last index of the grid that can have a share of a cell's value. */
static int64_t first_index_of(const wave_axis *axis, int64_t cell) {
    return cell == 0 ? 0 : axis->first_cell + cell - 1;
}

static int64_t last_index_of(const wave_axis *axis, int64_t cell) {
    return cell == axis->cells - 1 ? axis->length - 1 : axis->first_cell + cell;
}

static void add_row(const wave_grid *grid, const void *array, int64_t at, double share,
                    bool between, double *sums) {
    const wave_axis *axis = &grid->axes[2];
    for (int next = 0; next <= between; next++)
        for (int64_t k = 0; k < axis->length; k++)
            sums[wave_nearest_cell(axis, k + next)] +=
                (between ? share / 2 : share) * load_real(grid->precision, array, at + k);
}

static void add_component(const transfer *job, int c, int64_t x, int64_t y, double *sums) {
    const wave_axis *axes = job->grid->axes;
    unsigned means = wave_means(job->grid, job->half, c);
    for (int64_t i = first_index_of(&axes[0], x); i <= last_index_of(&axes[0], x); i++) {
        for (int64_t j = first_index_of(&axes[1], y); j <= last_index_of(&axes[1], y); j++) {
            double share =
                share_of(&axes[0], i, x, means & 1) * share_of(&axes[1], j, y, means & 2);
            if (share > 0)
                add_row(job->grid, job->arrays[c], wave_offset(job->grid, i, j, 0), share,
                        means & 4, sums);
        }
    }
}

static void fold_row(const void *given, int64_t x, int64_t y, double *sums) {
    const transfer *job = given;
    const wave_grid *grid = job->grid;
    int64_t count = grid->axes[2].cells, row = (x * grid->axes[1].cells + y) * count;
    int last = wave_first_component(grid->mode, job->half) + wave_sets(grid, job->half) - 1;
    memset(sums, 0, (size_t)count * sizeof *sums);
    WAVE_EACH_SET(grid, job->half, c) {
        add_component(job, c, x, y, sums);
        if (c < last && !grid->per_component) continue;
        for (int64_t z = 0, cell = wave_given_offset(grid, job->half, c) + row; z < count; z++) {
            double term = round_real(grid->precision, sums[z] * job->factors[0] * job->factors[1]);
            store_real(grid->precision, job->cells, cell + z,
                       load_real(grid->precision, job->cells, cell + z) + term);
            sums[z] = 0;
        }
    }
}

void isobit_wave_fold(const wave_model *model, const wave_terms *sums, int exponent,
                      wave_directions gradients, isobit_context *context) {
    const wave_grid *grid = &model->grid;
    for (int material = 0; material < WAVE_BY_POLE + grid->poles; material++) {
        transfer job = transfer_of(model, gradients, sums, material,
                                   wave_field_unit(&model->problem), exponent);
        if (job.cells)
            isobit_wave_visit_rows(grid, fold_row, &job, grid->axes[0].cells, grid->axes[1].cells,
                                   context);
    }
}
