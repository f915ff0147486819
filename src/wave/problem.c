#include "wave/problem.h"

#include <math.h>

#include "runtime/check.h"
#include "wave/resident.h"
#include "wave/values.h"

#define MAX_CELLS (INT64_C(1) << 40)
#define MAX_POINTS (INT64_C(1) << 30)

/* Within these, no coefficient or scaled field overflows in f32. */
static const wave_range relative_range = {1e-6, 1e12}, sigma_range = {0, 1e20},
                        strength_range = {0, 1e12}, scale_range = {1e-30, 1e30},
                        resistance_range = {1e-6, 1e12};

static bool is_within(double value, wave_range range) {
    return value >= range.low && value <= range.high;
}

static isobit_status check_scale(const char *name, double value) {
    if (is_within(value, scale_range)) return ISOBIT_OK;
    return REFUSE("%s is %g, but must be positive, from %g to %g", name, value, scale_range.low,
                  scale_range.high);
}

static isobit_status check_count(const char *name, int64_t count, int64_t least, int64_t most) {
    if (count >= least && count <= most) return ISOBIT_OK;
    return ISOBIT_FAIL(count < least ? ISOBIT_ERROR_ARGUMENT : ISOBIT_ERROR_LIMIT,
                       "%s is %" PRId64 ", outside %" PRId64 " to %" PRId64, name, count, least,
                       most);
}

static isobit_status check_layer(const isobit_wave_layer *layer, int side) {
    char name[40] = "";
    isobit_append(name, sizeof name, "the CPML's width at %s %c", side % 2 ? "high" : "low",
                  "xyz"[side / 2]);
    isobit_status status = check_count(name, layer->width, 0, MAX_CELLS);
    if (status || (layer->kappa == 0 && layer->sigma == 0 && layer->alpha == 0)) return status;
    if (is_within(layer->kappa, (wave_range){1, 1e3}) && is_within(layer->sigma, sigma_range) &&
        is_within(layer->alpha, sigma_range))
        return ISOBIT_OK;
    return REFUSE("the CPML at %s %c has sigma %g, kappa %g and alpha %g: kappa must be from 1 to "
                  "1000, and the others from 0 to %g",
                  side % 2 ? "high" : "low", "xyz"[side / 2], layer -> sigma, layer -> kappa,
                  layer -> alpha, sigma_range.high);
}

static isobit_status check_axes(const isobit_wave_problem *p) {
    static const char *const sizes[] = {"the size along x", "the size along y", "the size along z"};
    static const char *const spacings[] = {"the spacing along x", "the spacing along y",
                                           "the spacing along z"};
    if (p->axes != 2 && p->axes != 3) return REFUSE("the model has %d axes, not 2 or 3", p->axes);
    int64_t cells = 1;
    for (int a = 0; a < p->axes; a++) {
        isobit_status status = check_count(sizes[a], p->shape[a], 1, MAX_CELLS);
        if (!status) status = check_scale(spacings[a], p->spacing[a]);
        if (!status) status = check_layer(&p->layers[2 * a], 2 * a);
        if (!status) status = check_layer(&p->layers[2 * a + 1], 2 * a + 1);
        if (status) return status;
        int64_t layers = p->layers[2 * a].width + p->layers[2 * a + 1].width;
        if (p->layers_inside && layers >= p->shape[a])
            return REFUSE("the layers take %" PRId64
                          " cells along %c, and the model has only %" PRId64,
                          layers, "xyz"[a], p -> shape[a]);
        cells = wave_times(cells, p->shape[a] + (p->layers_inside ? 0 : layers));
    }
    if (cells <= MAX_CELLS) return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_LIMIT,
                       "the model and its CPML are past the limit of 2^40 cells");
}

isobit_status isobit_wave_check_sizes(const isobit_wave_problem *given, isobit_wave_problem *own) {
    isobit_status status = isobit_import_struct(own, sizeof *own, given);
    if (!status) status = isobit_check_precision(own->precision);
    if (!status) status = check_axes(own);
    if (status) return status;
    if (own->order < 2 || own->order > 2 * WAVE_MAX_RADIUS || own->order % 2)
        return REFUSE("order is %d: choose from 2, 4, 6, 8", own->order);
    if (own->te && own->axes == 3) return REFUSE("the TE mode is for 2-D models");
    if (own->average && own->per_component)
        return REFUSE("average is for materials on the nodes, and these are per component");
    if (own->substeps == 0) own->substeps = 1;
    if (own->substeps != ISOBIT_WAVE_FEWEST_SUBSTEPS)
        status = check_count("substeps", own->substeps, 1, WAVE_MAX_SUBSTEPS);
    if (!status) status = check_scale("dt", own->dt);
    if (!status) status = check_count("the number of poles", own->poles, 0, WAVE_MAX_POLES);
    if (!status) status = check_count("the number of sources", own->sources, 0, MAX_POINTS);
    if (!status) status = check_count("the number of receivers", own->receivers, 0, MAX_POINTS);
    if (!status) status = isobit_check_size("the number of shots", own->shots);
    if (!status) status = isobit_check_size("nt", own->nt);
    if (status) return status;
    int64_t points = wave_times(own->shots, own->sources + own->receivers + 1);
    if (wave_times(points, own->nt + 1) <= ISOBIT_MAX_SIZE) return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_LIMIT,
                       "currents and traces are past the limit of 2^48 samples");
}

wave_array isobit_wave_model_array(const isobit_wave_problem *problem, const char *name,
                                   const void *data, int material) {
    wave_array array = {name, data, .optional = true};
    if (material == WAVE_BY_POLE) array.shape[array.rank++] = problem->poles;
    if (problem->per_component)
        array.shape[array.rank++] =
            wave_given_sets(problem, material == WAVE_BY_MU ? WAVE_H : WAVE_E);
    for (int a = 0; a < problem->axes; a++) array.shape[array.rank++] = problem->shape[a];
    return array;
}

/* The elements of one slice, whose first axis is `first`. */
static int64_t count_from(wave_array array, int first) {
    int64_t count = 1;
    for (int a = first; a < array.rank; a++) count *= array.shape[a];
    return count;
}

static isobit_status refuse_value(wave_array array, int64_t index, double value,
                                  wave_range allowed) {
    char place[128] = "";
    for (int a = 0; a < array.rank; a++) {
        int64_t slice = isobit_max(count_from(array, a + 1), 1);
        isobit_append(place, sizeof place, "%s%" PRId64, a ? ", " : "", index / slice);
        index %= slice;
    }
    const char *kind = allowed.low > 0 ? "positive" : allowed.low == 0 ? "non-negative" : "finite";
    if (isnan(value)) return REFUSE("%s[%s] is NaN, but must be %s", array.name, place, kind);
    return REFUSE("%s[%s] is %g, but must be %s, from %g to %g", array.name, place, value, kind,
                  allowed.low, allowed.high);
}

isobit_status isobit_wave_check_values(isobit_precision precision, wave_array array,
                                       wave_range allowed, wave_range *found) {
    int64_t count = count_from(array, 0);
    if (count == 0 || (!array.data && array.optional)) return ISOBIT_OK;
    if (!array.data) return REFUSE("%s is null", array.name);
    wave_range seen =
        ISOBIT_SCALAR_VARIANT(isobit_wave_find_extremes, precision)(array.data, count);
    bool is_fine = is_within(seen.low, allowed) && is_within(seen.high, allowed);
    for (int64_t i = 0; !is_fine && i < count; i++) {
        double value = load_real(precision, array.data, i);
        if (!is_within(value, allowed)) return refuse_value(array, i, value, allowed);
    }
    if (found) *found = seen;
    return ISOBIT_OK;
}

/* An array is searched, and a resident one comes to the host, only to have its fault named. */
isobit_status isobit_wave_check_anywhere(const isobit_wave_problem *problem, wave_array array,
                                         wave_range allowed, wave_range *found) {
    int64_t count = count_from(array, 0);
    wave_inputs inputs = {0};
    isobit_status status = ISOBIT_OK;
    if (count && array.data) {
        wave_scan scan = {.values = array.data, .cells = count, .runs = 1, .run_length = count};
        wave_range seen;
        status = isobit_wave_scan(problem, &scan, &seen);
        if (status) return status;
        if (found) *found = seen;
        if (is_within(seen.low, allowed) && is_within(seen.high, allowed)) return ISOBIT_OK;
        status = isobit_wave_fetch(&inputs, array.name, &array.data,
                                   count * isobit_element_size(problem->precision));
    }
    if (!status) status = isobit_wave_check_values(problem->precision, array, allowed, found);
    isobit_wave_release_inputs(&inputs);
    return status;
}

isobit_status isobit_wave_check_field(const isobit_wave_problem *problem, const char *name,
                                      int64_t index, isobit_wave_field field) {
    static const char *const choices[] = {[WAVE_3D] = "ex, ey, ez, hx, hy or hz",
                                          [WAVE_TM] = "ez, hx or hy",
                                          [WAVE_TE] = "ex, ey or hz"};
    wave_mode mode = wave_mode_of(problem);
    if (field >= ISOBIT_WAVE_FIELD_EX && field <= ISOBIT_WAVE_FIELD_HZ &&
        wave_has_component(mode, wave_half_of(field), wave_component_of(3 - problem->axes, field)))
        return ISOBIT_OK;
    return REFUSE("the component of %s %" PRId64 " must be %s in %d-D%s", name, index,
                  choices[mode], problem->axes, problem->te ? " (TE)" : "");
}

static isobit_status check_points(const isobit_wave_problem *p, const char *name, int64_t count,
                                  const int64_t *points, const isobit_wave_field *fields) {
    if (p->shots * count > 0 && !points) return REFUSE("%s_points is null", name);
    for (int64_t i = 0; i < p->shots * count; i++) {
        for (int a = 0; a < p->axes; a++) {
            int64_t index = points[i * p->axes + a];
            if (index < 0 || index >= p->shape[a])
                return REFUSE("%ss[%" PRId64 ", %" PRId64 "] is outside the grid: its %c index is "
                              "%" PRId64 ", not from 0 to %" PRId64,
                              name, i / count, i % count, "xyz"[a], index, p -> shape[a] - 1);
        }
        if (isobit_wave_check_field(p, name, i % count, fields ? fields[i] : ISOBIT_WAVE_FIELD_EZ))
            return ISOBIT_ERROR_ARGUMENT;
    }
    return ISOBIT_OK;
}

static isobit_status check_poles(const isobit_wave_problem *p) {
    wave_array times = {"pole_times", p->pole_times, false, 1, {p->poles}};
    wave_array strengths =
        isobit_wave_model_array(p, "pole_strengths", p->pole_strengths, WAVE_BY_POLE);
    strengths.optional = false;
    isobit_status status = isobit_wave_check_values(ISOBIT_F64, times, scale_range, NULL);
    return status ? status : isobit_wave_check_anywhere(p, strengths, strength_range, NULL);
}

static isobit_status check_resistances(const isobit_wave_problem *p) {
    for (int64_t i = 0; p->source_resistances && i < p->shots * p->sources; i++) {
        double ohms = p->source_resistances[i];
        if (ohms == 0) continue;
        if (!is_within(ohms, resistance_range))
            return REFUSE(
                "resistances[%" PRId64 ", %" PRId64 "] is %g, but must be 0, or from %g to %g",
                i / p->sources, i % p->sources, ohms, resistance_range.low, resistance_range.high);
        if (p->source_fields && wave_half_of(p->source_fields[i]) == WAVE_H)
            return REFUSE("sources[%" PRId64 ", %" PRId64 "] is on H, so it can have no resistance",
                          i / p->sources, i % p->sources);
    }
    return ISOBIT_OK;
}

static isobit_status check_unstretched(const wave_model *model, const char *name, int64_t count,
                                       const int64_t *points, const isobit_wave_field *fields) {
    const isobit_wave_problem *p = &model->problem;
    for (int64_t i = 0; p->layers_inside && i < p->shots * count; i++) {
        isobit_wave_field field = fields ? fields[i] : ISOBIT_WAVE_FIELD_EZ;
        for (int a = 0, first = model->grid.first_axis; a < p->axes; a++) {
            bool between =
                wave_is_between(wave_half_of(field), wave_component_of(first, field), first + a);
            int64_t index = points[i * p->axes + a];
            if ((index == 0 && !between) ||
                isobit_wave_layer_depth(model, first + a, index, between) > 0)
                return REFUSE(
                    "%ss[%" PRId64 ", %" PRId64
                    "] lies in the absorbing layer or on its wall, where there are no gradients",
                    name, i / count, i % count);
        }
    }
    return ISOBIT_OK;
}

isobit_status isobit_wave_check_unstretched(const wave_model *model) {
    const isobit_wave_problem *p = &model->problem;
    isobit_status status =
        check_unstretched(model, "source", p->sources, p->source_points, p->source_fields);
    return status ? status
                  : check_unstretched(model, "receiver", p->receivers, p->receiver_points,
                                      p->receiver_fields);
}

isobit_status isobit_wave_check_arrays(isobit_wave_problem *own, isobit_wave_details *details) {
    if (!own->eps_r) return REFUSE("eps_r is null");
    wave_range eps_r = {1, 1}, mu_r = {1, 1};
    const struct {
        wave_array array;
        wave_range allowed, *found;
    } arrays[] = {
        {isobit_wave_model_array(own, "eps_r", own->eps_r, WAVE_BY_EPS), relative_range, &eps_r},
        {isobit_wave_model_array(own, "sigma", own->sigma, WAVE_BY_SIGMA), sigma_range, NULL},
        {isobit_wave_model_array(own, "mu_r", own->mu_r, WAVE_BY_MU), relative_range, &mu_r},
        {isobit_wave_model_array(own, "sigma_m", own->sigma_m, WAVE_BY_MU), sigma_range, NULL},
        {{"currents", own->currents, false, 3, {own->shots, own->sources, own->nt}},
         {-WAVE_MAX_SIGNAL, WAVE_MAX_SIGNAL},
         NULL},
    };
    isobit_status status = ISOBIT_OK;
    for (int i = 0; i < ISOBIT_COUNT(arrays) && !status; i++)
        status =
            isobit_wave_check_anywhere(own, arrays[i].array, arrays[i].allowed, arrays[i].found);
    if (!status) status = check_poles(own);
    if (!status)
        status = check_points(own, "source", own->sources, own->source_points, own->source_fields);
    if (!status)
        status = check_points(own, "receiver", own->receivers, own->receiver_points,
                              own->receiver_fields);
    if (!status) status = check_resistances(own);
    return status ? status : isobit_wave_derive(own, eps_r, mu_r, details);
}
