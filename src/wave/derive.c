/* What follows from a model: the stability limit, the CPML's coefficients, and how well the grid
 * samples the waves. */
#include <isobit/rounded.h>
#include <math.h>
#include <string.h>

#include "runtime/check.h"
#include "wave/problem.h"
#include "wave/resident.h"
#include "wave/rows.h"

/* The layer's defaults; sigma and alpha are in units of 1 / (impedance of free space * refractive
 * index * spacing). With the profiles' powers, they come from a search for the least echo of ten
 * cells on grazing waves over layered ground, at 12 to 1,000 cells per wavelength. */
#define LAYER_SIGMA 3.0
#define LAYER_ALPHA 0.033
#define LAYER_KAPPA_PER_CELL 0.7 /* up to ten cells: a steeper rise would reflect short waves */
#define INSIDE_SIGMA 4.0         /* the textbook's 0.8 (m + 1), for a profile of power m */

/* The lowest eps_r and mu_r may lie in neighbouring cells, so they count together. With the
 * layers inside, the limit is the exact one, however a caller has rounded it. */
static double stability_limit(const isobit_wave_problem *p, double eps_r, double mu_r) {
    double stencil = 0, inverse_squares = 0;
    for (int m = 0; m < p->order / 2; m++) stencil += fabs(isobit_wave_stencil(p->order / 2, m));
    for (int a = 0; a < p->axes; a++) inverse_squares += 1 / (p->spacing[a] * p->spacing[a]);
    return (p->layers_inside ? 1 + 0x1p-48 : WAVE_STEP_MARGIN) *
           sqrt(eps_r * mu_r / inverse_squares) / (WAVE_LIGHT_SPEED * stencil);
}

/* Of the squared refractive index in all the cells that are no conductors. */
static wave_scan scan_of_model(const isobit_wave_problem *p) {
    int64_t cells = p->shape[0] * p->shape[1] * (p->axes == 3 ? p->shape[2] : 1);
    return (wave_scan){.values = p->eps_r,
                       .factors = p->mu_r,
                       .marks = p->conductors,
                       .cells = cells,
                       .runs = 1,
                       .run_length = cells};
}

/* With materials per component, eps_r and mu_r lie apart, and their extremes count together. */
static isobit_status scan_squares(const isobit_wave_problem *p, wave_scan scan,
                                  wave_range *squares) {
    if (!p->per_component) return isobit_wave_scan(p, &scan, squares);
    int64_t cells = scan.cells;
    *squares = (wave_range){1, 1};
    for (int half = p->mu_r ? WAVE_H : WAVE_E; half <= WAVE_E; half++) {
        wave_scan part = scan;
        part.factors = NULL, part.cells *= wave_given_sets(p, half);
        if (half == WAVE_H) part.values = p->mu_r, part.marks = NULL, part.poles = 0;
        wave_range all = {INFINITY, -INFINITY}, found;
        for (int c = 0; c < wave_given_sets(p, half); c++, part.first += cells) {
            isobit_status status = isobit_wave_scan(p, &part, &found);
            if (status) return status;
            all = (wave_range){fmin(all.low, found.low), fmax(all.high, found.high)};
        }
        *squares = (wave_range){squares->low * all.low, squares->high * all.high};
    }
    return ISOBIT_OK;
}

/* The lowest refractive index on a side, where waves are damped least in a cell. Unlike a mean, it
 * has the same bits when the model is mirrored. */
static isobit_status side_index(const isobit_wave_problem *p, int side, double *index) {
    wave_scan scan = scan_of_model(p);
    int axis = side / 2;
    for (int a = 0; a < axis; a++) scan.runs *= p->shape[a];
    scan.run_stride = scan.cells / scan.runs;
    scan.run_length = scan.run_stride / p->shape[axis];
    scan.first = side % 2 ? scan.run_stride - scan.run_length : 0;
    wave_range squares = {0};
    isobit_status status = scan_squares(p, scan, &squares);
    *index = isinf(squares.low) ? 1 : sqrt(squares.low);
    return status;
}

isobit_status isobit_wave_derive(isobit_wave_problem *own, wave_range eps_r, wave_range mu_r,
                                 isobit_wave_details *details) {
    double limit = stability_limit(own, eps_r.low, mu_r.low);
    if (own->substeps == ISOBIT_WAVE_FEWEST_SUBSTEPS) {
        own->substeps = 1;
        while (own->substeps < WAVE_MAX_SUBSTEPS && own->dt > limit * (double)own->substeps)
            own->substeps++;
    }
    if (own->dt > limit * (double)own->substeps)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                           "dt is %g s, but the largest stable dt is %.17g s, for order %d, a "
                           "lowest eps_r of %g and mu_r of %g, and substeps=%" PRId64
                           ": lower dt, or ask for more substeps",
                           own->dt, limit * (double)own->substeps, own->order, eps_r.low, mu_r.low,
                           own->substeps);
    *details = (isobit_wave_details){.substeps = own->substeps, .max_step = limit};
    for (int side = 0; side < 2 * own->axes; side++) {
        isobit_wave_layer *layer = &own->layers[side];
        if (layer->kappa == 0) {
            double index;
            isobit_status status = side_index(own, side, &index);
            if (status) return status;
            double unit = WAVE_ADMITTANCE / (index * own->spacing[side / 2]);
            double kappa = 1 + LAYER_KAPPA_PER_CELL * (double)isobit_min(layer->width, 10);
            *layer = own->layers_inside
                         ? (isobit_wave_layer){layer->width, INSIDE_SIGMA * unit, 1, 0}
                         : (isobit_wave_layer){layer->width, LAYER_SIGMA * unit, kappa,
                                               LAYER_ALPHA * unit};
        }
        details->layers[side] = *layer;
    }
    return ISOBIT_OK;
}

/* The highest of the currents' RMS frequencies, in radians a sample. */
static double current_frequency(const isobit_wave_problem *p) {
    double highest = 0;
    for (int64_t source = 0; source < p->shots * p->sources; source++) {
        double energy = 0, change = 0, before = 0;
        for (int64_t n = 0; n < p->nt; n++) {
            double now = load_real(p->precision, p->currents, source * p->nt + n);
            energy += now * now;
            if (n) change += (now - before) * (now - before);
            before = now;
        }
        if (energy > 0) highest = fmax(highest, sqrt(change / energy));
    }
    return highest;
}

/* A layer hardly damps where the frequency is below alpha / eps0. That is the echo to warn of: a
 * layer that is thin for every wavelength is what the caller asked for. */
static isobit_status judge_layers(const isobit_wave_problem *p, double frequency, double *echo) {
    *echo = 0;
    for (int side = 0; side < 2 * p->axes && frequency > 0; side++) {
        const isobit_wave_layer *layer = &p->layers[side];
        int64_t parts = isobit_min(layer->width, 64);
        double damping = 0, at_best = 0, index;
        for (int64_t part = 0; part < parts; part++) {
            double depth = ((double)part + 0.5) / (double)parts;
            double sigma = layer->sigma * wave_sigma_profile(p, depth);
            double cutoff = layer->alpha * (1 - depth) / (WAVE_EPS0 * frequency);
            at_best += sigma;
            damping += sigma / (1 + cutoff * cutoff);
        }
        if (damping >= at_best / 2) continue;
        isobit_status status = side_index(p, side, &index);
        if (status) return status;
        double length = p->spacing[side / 2] * (double)layer->width / (double)parts;
        double decay = 2 * damping * length * index / WAVE_ADMITTANCE;
        *echo = fmax(*echo, isobit_rounded_f64(ISOBIT_ROUNDED_EXP, -decay, 0));
    }
    return ISOBIT_OK;
}

static isobit_status find_buried_source(const wave_model *model, int64_t *found) {
    const isobit_wave_problem *p = &model->problem;
    const wave_grid *grid = &model->grid;
    *found = -1;
    for (int64_t i = 0; p->conductors && i < p->shots * p->sources && *found < 0; i++) {
        isobit_wave_field field = p->source_fields ? p->source_fields[i] : ISOBIT_WAVE_FIELD_EZ;
        int c = wave_component_of(grid->first_axis, field);
        if (wave_half_of(field) == WAVE_H) continue;
        char marks[2];
        for (int end = 0; end < 2; end++) {
            int64_t cell = 0;
            for (int a = 0; a < p->axes; a++) {
                bool is_next = end && grid->averaged && c == grid->first_axis + a;
                cell = cell * p->shape[a] +
                       isobit_min(p->source_points[i * p->axes + a] + is_next, p->shape[a] - 1);
            }
            isobit_status status = isobit_wave_read(
                &marks[end],
                (const char *)p->conductors + wave_given_offset(grid, WAVE_E, c) + cell, 1);
            if (status) return status;
        }
        if (marks[0] && marks[1]) *found = i;
    }
    return ISOBIT_OK;
}

isobit_status isobit_wave_judge(const wave_model *model, isobit_wave_details *details) {
    const isobit_wave_problem *p = &model->problem;
    /* With these, a stencil's phase speed is 1% to 2% too low. */
    static const double advised[WAVE_MAX_RADIUS] = {10, 5, 4, 3.5};
    double coarsest = 0, frequency = current_frequency(p) / p->dt;
    for (int a = 0; a < p->axes; a++) coarsest = fmax(coarsest, p->spacing[a]);
    wave_scan scan = scan_of_model(p);
    scan.strengths = p->pole_strengths;
    for (; scan.poles < p->poles; scan.poles++) { /* what is left of each at that frequency */
        double angle = frequency * p->pole_times[scan.poles];
        scan.shares[scan.poles] = 1 / (1 + angle * angle);
    }
    wave_range squares = {0};
    isobit_status status = scan_squares(p, scan, &squares);
    details->cells_per_wavelength =
        2 * M_PI * WAVE_LIGHT_SPEED / (frequency * sqrt(fmax(squares.high, 0)) * coarsest);
    details->advised_cells = advised[p->order / 2 - 1];
    if (!status) status = judge_layers(p, frequency, &details->layer_echo);
    return status ? status : find_buried_source(model, &details->buried_source);
}
