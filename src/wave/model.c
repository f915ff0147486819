/* Coefficients are worked out in double, with + - * / alone, and rounded once. */
#include "wave/model.h"

#include <math.h>
#include <string.h>

#include "runtime/error.h"
#include "wave/rows.h"

void isobit_wave_carve_sets(const wave_grid *grid, int half, wave_arena *arena, void *arrays[3]) {
    WAVE_EACH_SET(grid, half, c) arrays[c] = wave_carve(arena, grid->size, grid->element_bytes);
    for (int c = 0; c < 3 && wave_sets(grid, half) == 1; c++)
        arrays[c] = arrays[wave_first_component(grid->mode, half)];
}

void isobit_wave_carve_model(wave_model *model, wave_arena *arena) {
    const isobit_wave_problem *p = &model->problem;
    const wave_grid *grid = &model->grid;
    wave_medium *medium = &model->medium;
    *medium = (wave_medium){0};
    isobit_wave_carve_sets(grid, WAVE_E, arena, medium->retain);
    isobit_wave_carve_sets(grid, WAVE_E, arena, medium->respond);
    for (int pole = 0; pole < grid->poles; pole++)
        isobit_wave_carve_sets(grid, WAVE_E, arena, medium->strengths[pole]);
    if (p->mu_r || p->sigma_m) isobit_wave_carve_sets(grid, WAVE_H, arena, medium->inverse_mu);
    if (p->sigma_m) isobit_wave_carve_sets(grid, WAVE_H, arena, medium->magnetic_retain);
    if (grid->mirrored) medium->mirrors = isobit_wave_carve_mirrors(grid, arena);
    /* Plain TM has only two coefficients to a cell, and gains more from a simpler kernel. */
    if (grid->per_component && (grid->sets > 1 || grid->poles || p->mu_r || p->sigma_m)) {
        int64_t rows = grid->axes[0].length * grid->axes[1].length;
        medium->row_offsets = wave_carve(arena, rows, sizeof(int64_t));
        model->distinct_rows = wave_carve(arena, rows, sizeof(int64_t));
    }
    for (int axis = grid->first_axis; axis < 3; axis++) {
        for (int between = 0; between < 2; between++)
            for (int term = 0; term < WAVE_FILTER_TERMS; term++)
                medium->filters[axis][between][term] = wave_carve(
                    arena, axis == 2 ? grid->pitch : grid->axes[axis].length, grid->element_bytes);
    }
    model->taps = wave_carve(arena, model->problem.substeps * WAVE_TAPS, sizeof(double));
}

int64_t isobit_wave_layer_depth(const wave_model *model, int axis, int64_t index, bool between) {
    const wave_axis *along = &model->grid.axes[axis];
    const isobit_wave_layer *layers = model->problem.layers + 2 * (axis - model->grid.first_axis);
    int64_t gap = !model->problem.layers_inside; /* between a layer's end and its wall */
    int64_t place = 2 * index + between;
    return isobit_max(2 * layers[0].width + gap - place,
                      place - (2 * (along->length - layers[1].width) - gap));
}

/* The stretch kappa + sigma / (alpha + j w eps0), inverted by the trapezoidal rule. */
static void layer_filter(const isobit_wave_problem *p, const isobit_wave_layer *layer, double depth,
                         double terms[WAVE_FILTER_TERMS]) {
    double loss_unit = wave_loss_unit(p);
    double kappa = 1 + (layer->kappa - 1) * (depth * depth * depth);
    double shift = layer->alpha * (1 - depth) * loss_unit;
    double loss = shift + layer->sigma * wave_sigma_profile(p, depth) / kappa * loss_unit;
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
        int64_t half_cells = isobit_wave_layer_depth(model, axis, index, between);
        bool is_live = (index > 0 || between) && index < along->length;
        double terms[WAVE_FILTER_TERMS] = {0};
        if (is_live && half_cells <= 0)
            terms[WAVE_GAIN] = terms[WAVE_INVERSE_GAIN] = 1;
        else if (is_live)
            layer_filter(&model->problem, layer, (double)half_cells / (double)(2 * layer->width),
                         terms);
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

/* Adds a row of losses to one of eps_r or mu_r, and leaves `retain` in place of that, and `respond`
 * in place of the losses. */
static void invert_row(int64_t length, double *row, double *loss) {
    for (int64_t k = 0; k < length; k++) {
        double inverse = 1 / (row[k] + loss[k]);
        row[k] = 1 - 2 * loss[k] * inverse;
        loss[k] = inverse;
    }
}

/* With the layers inside, a source can lie on a low wall. */
static void mark_walls(const wave_grid *grid, int c, int64_t i, int64_t j, double *marks) {
    bool whole = (i == 0 && c != 0 && grid->first_axis == 0) || (j == 0 && c != 1);
    for (int64_t k = 0; k < (whole ? grid->axes[2].length : c != 2); k++) marks[k] = 1;
}

static void build_electric_row(const wave_model *model, int c, int64_t i, int64_t j, double *loss) {
    const isobit_wave_problem *p = &model->problem;
    const wave_grid *grid = &model->grid;
    int64_t length = grid->axes[2].length, at = wave_medium_row(grid, &model->medium, i, j);
    double *row = loss + grid->pitch, *marks = row + grid->pitch, loss_unit = wave_loss_unit(p);
    isobit_wave_read_row(grid, p->precision, p->sigma, WAVE_E, c, i, j, loss);
    for (int64_t k = 0; k < length; k++) loss[k] *= loss_unit;
    for (int pole = 0; pole < grid->poles; pole++) {
        const char *strengths = p->pole_strengths;
        isobit_wave_read_row(grid, p->precision,
                             strengths + pole * wave_material_bytes(model, WAVE_E), WAVE_E, c, i, j,
                             row);
        for (int64_t k = 0; k < length; k++)
            loss[k] += row[k] *= model->medium.relaxation[pole] / 2;
        isobit_wave_write_row(grid, row, model->medium.strengths[pole][c], at);
    }
    isobit_wave_read_row(grid, p->precision, p->eps_r, WAVE_E, c, i, j, row);
    invert_row(length, row, loss);
    double *retain = row, *respond = loss;
    if (p->conductors || p->layers_inside) {
        isobit_wave_read_row(grid, WAVE_FLAGS, p->conductors, WAVE_E, c, i, j, marks);
        if (p->layers_inside) mark_walls(grid, c, i, j, marks);
        for (int64_t k = 0; k < length; k++)
            if (marks[k] == 1) retain[k] = respond[k] = 0;
    }
    isobit_wave_write_row(grid, retain, model->medium.retain[c], at);
    isobit_wave_write_row(grid, respond, model->medium.respond[c], at);
}

static void build_magnetic_row(const wave_model *model, int c, int64_t i, int64_t j, double *loss) {
    const isobit_wave_problem *p = &model->problem;
    const wave_grid *grid = &model->grid;
    int64_t length = grid->axes[2].length, at = wave_medium_row(grid, &model->medium, i, j);
    double *row = loss + grid->pitch,
           loss_unit = wave_loss_unit(p) * (WAVE_ADMITTANCE * WAVE_ADMITTANCE);
    isobit_wave_read_row(grid, p->precision, p->sigma_m, WAVE_H, c, i, j, loss);
    for (int64_t k = 0; k < length; k++) loss[k] *= loss_unit;
    isobit_wave_read_row(grid, p->precision, p->mu_r, WAVE_H, c, i, j, row);
    for (int64_t k = 0; !p->mu_r && k < length; k++) row[k] = 1;
    invert_row(length, row, loss);
    isobit_wave_write_row(grid, loss, model->medium.inverse_mu[c], at);
    if (p->sigma_m) isobit_wave_write_row(grid, row, model->medium.magnetic_retain[c], at);
}

static void build_row(const void *job, int64_t i, int64_t j, double *scratch) {
    const wave_model *model = job;
    const wave_grid *grid = &model->grid;
    WAVE_EACH_SET(grid, WAVE_E, c) build_electric_row(model, c, i, j, scratch);
    if (!model->problem.mu_r && !model->problem.sigma_m) return;
    WAVE_EACH_SET(grid, WAVE_H, c) build_magnetic_row(model, c, i, j, scratch);
}

static void build_distinct_row(const void *job, int64_t plane, int64_t index, double *scratch) {
    const wave_model *model = job;
    int64_t row = model->distinct_rows[index], rows = model->grid.axes[1].length;
    (void)plane;
    build_row(job, row / rows, row % rows, scratch);
}

/* Whether two rows of cells, given by their first, have the same materials. */
static bool are_alike(const wave_model *model, int64_t a, int64_t b) {
    const isobit_wave_problem *p = &model->problem;
    const wave_grid *grid = &model->grid;
    int64_t bytes = grid->element_bytes, magnetic = wave_components(grid->mode, WAVE_H);
    const struct {
        const char *data;
        int64_t count, bytes;
    } arrays[] = {
        {p->eps_r, grid->electric, bytes},  {p->sigma, grid->electric, bytes},
        {p->conductors, grid->electric, 1}, {p->pole_strengths, grid->electric * p->poles, bytes},
        {p->mu_r, magnetic, bytes},         {p->sigma_m, magnetic, bytes}};
    for (int i = 0; i < ISOBIT_COUNT(arrays); i++) {
        for (int64_t n = 0; arrays[i].data && n < arrays[i].count; n++) {
            const char *cells = arrays[i].data + n * grid->model_cells * arrays[i].bytes;
            if (memcmp(cells + a * arrays[i].bytes, cells + b * arrays[i].bytes,
                       (size_t)(grid->axes[2].cells * arrays[i].bytes)) != 0)
                return false;
        }
    }
    return true;
}

/* A row shares the place of the one before it along either axis, unless that is a wall's. Returns
 * how many do not. */
static int64_t find_distinct_rows(const wave_model *model) {
    const wave_grid *grid = &model->grid;
    int64_t rows = grid->axes[1].length, count = 0, *offsets = model->medium.row_offsets;
    for (int64_t row = 0; row < grid->axes[0].length * rows; row++) {
        int64_t i = row / rows, j = row % rows, own = wave_given_row(grid, i, j);
        if (j > 1 && are_alike(model, own, wave_given_row(grid, i, j - 1))) {
            offsets[row] = offsets[row - 1];
        } else if (i > 1 && are_alike(model, own, wave_given_row(grid, i - 1, j))) {
            offsets[row] = offsets[row - rows];
        } else {
            offsets[row] = grid->origin + count * grid->pitch;
            model->distinct_rows[count++] = row;
        }
    }
    return count;
}

/* With the layers inside, a step may be the stability limit itself. Between walls n cells apart,
 * the fastest mode is slower than that allows for by more than 1 / n^2. Only where this does not
 * cover the rounding of the coefficients are the waves slowed. */
static double wave_speed(const wave_model *model) {
    const isobit_wave_problem *p = &model->problem;
    if (!p->layers_inside) return WAVE_LIGHT_SPEED;
    double longest = 2;
    for (int a = 0; a < p->axes; a++) longest = fmax(longest, (double)p->shape[a]);
    double safe_step = model->max_step * WAVE_STEP_MARGIN / (1 - 1 / (longest * longest));
    return WAVE_LIGHT_SPEED * fmin(1, safe_step / wave_step(p));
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
            wave_speed(model) * step / p->spacing[axis - grid->first_axis] * first_weight;
        build_filters(model, axis, 0);
        build_filters(model, axis, 1);
    }
    build_taps(model);
}

void isobit_wave_build_model(wave_model *model, isobit_context *context) {
    const wave_grid *grid = &model->grid;
    isobit_wave_build_tables(model);
    if (grid->mirrored)
        isobit_wave_build_mirrors(&model->problem, grid, model->medium.mirrors, context);
    if (model->medium.row_offsets)
        isobit_wave_visit_rows(grid, build_distinct_row, model, 1, find_distinct_rows(model),
                               context);
    else
        isobit_wave_visit_rows(grid, build_row, model, grid->axes[0].length, grid->axes[1].length,
                               context);
}
