#include "wave/shot.h"

#include <math.h>

/* A scaled current of this size lowers the exponent. A Ricker pulse grows by less than that. */
#define RESCALE_AT 0x1p40

enum { RESCALED_PER_TASK = 1 << 18 };

int32_t isobit_wave_exponent_for(double peak) {
    return peak == 0 ? WAVE_SILENT : (int32_t)isobit_min(10 - ilogb(peak), WAVE_MAX_EXPONENT);
}

double isobit_wave_gain(int32_t exponent) { return ldexp(1, exponent); }

double isobit_wave_peak(const double *values, int64_t count) {
    double peak = 0;
    for (int64_t i = 0; i < count; i++)
        if (fabs(values[i]) > peak) peak = fabs(values[i]);
    return peak;
}

/* What a current is multiplied by: minus its dipole's length, in units of the spacing along z. */
static double drive_factor(const isobit_wave_problem *p, int64_t source) {
    if (p->axes == 2 || !p->source_fields) return -1;
    return -p->spacing[p->source_fields[source] - ISOBIT_WAVE_FIELD_EX] / p->spacing[2];
}

/* A current is zero outside its samples. */
static double interpolate(const wave_model *model, const void *currents, int64_t source,
                          int64_t step) {
    const isobit_wave_problem *p = &model->problem;
    if (p->substeps == 1) return load_real(p->precision, currents, source * p->nt + step);
    const double *taps = model->taps + step % p->substeps * WAVE_TAPS + WAVE_REACH;
    int64_t nearest = step / p->substeps, end = isobit_min(nearest + WAVE_REACH + 1, p->nt);
    double sum = 0;
    for (int64_t n = isobit_max(nearest - WAVE_REACH, 0); n < end; n++)
        sum += taps[n - nearest] * load_real(p->precision, currents, source * p->nt + n);
    return sum;
}

void isobit_wave_load_drive(const wave_lane *lane, const void *currents, int64_t start,
                            double *drive) {
    const isobit_wave_problem *p = &lane->model->problem;
    for (int64_t s = 0, source = lane->shot * p->sources; s < p->sources; s++, source++) {
        double factor = drive_factor(p, source);
        for (int64_t step = 0; step < lane->steps; step++)
            drive[step * p->sources + s] = currents
                                               ? factor * interpolate(lane->model, currents, source,
                                                                      start * p->substeps + step)
                                               : 0;
    }
}

void isobit_wave_unload_drive(const wave_lane *lane, const double *reversed, void *currents) {
    const isobit_wave_problem *p = &lane->model->problem;
    int64_t reach = p->substeps == 1 ? 0 : WAVE_REACH;
    for (int64_t s = 0, source = lane->shot * p->sources; s < p->sources; s++, source++) {
        double factor = drive_factor(p, source) * wave_field_unit(p);
        for (int64_t n = 0; n < p->nt; n++) {
            double sum = 0;
            int64_t end = isobit_min(n + reach + 1, p->nt) * p->substeps;
            for (int64_t step = isobit_max(n - reach, 0) * p->substeps; step < end; step++) {
                int64_t tap = step % p->substeps * WAVE_TAPS + WAVE_REACH + n - step / p->substeps;
                sum += lane->model->taps[tap] * reversed[(lane->steps - 1 - step) * p->sources + s];
            }
            store_real(p->precision, currents, source * p->nt + n, factor * sum);
        }
    }
}

void isobit_wave_plan_exponents(wave_lane *lane) {
    int32_t exponent = lane->exponent;
    int64_t sources = lane->sources.count;
    for (int64_t step = 0; step < lane->steps; step++) {
        double peak = isobit_wave_peak(lane->drive + step * sources, sources);
        if (exponent == WAVE_SILENT || peak * isobit_wave_gain(exponent) >= RESCALE_AT)
            exponent = isobit_wave_exponent_for(peak);
        lane->exponents[step] = exponent;
    }
}

void isobit_wave_begin(wave_lane *lane, int64_t state_size) {
    isobit_wave_load_drive(lane, lane->model->problem.currents, 0, lane->drive);
    lane->exponent = WAVE_SILENT;
    isobit_wave_plan_exponents(lane);
    isobit_wave_copy(&lane->team, lane->state, NULL, state_size * lane->model->grid.element_bytes);
}

void isobit_wave_store_traces(const wave_lane *lane, void *traces) {
    const isobit_wave_problem *p = &lane->model->problem;
    int64_t length = lane->steps / p->substeps;
    double unit = wave_field_unit(p);
    for (int64_t r = 0; r < p->receivers && !lane->team.status; r++)
        for (int64_t n = 0; n < length; n++)
            store_real(p->precision, traces, (lane->shot * p->receivers + r) * length + n,
                       unit * lane->samples[((n + 1) * p->substeps - 1) * p->receivers + r]);
}

wave_sweep isobit_wave_forward_sweep(const wave_lane *lane) {
    return (wave_sweep){.grid = &lane->model->grid,
                        .medium = &lane->model->medium,
                        .state = lane->state,
                        .emitters = &lane->sources,
                        .signals = lane->drive,
                        .listeners = &lane->receivers,
                        .samples = lane->samples};
}

typedef struct rescaling {
    const wave_lane *lane;
    int64_t size;
    double factor;
} rescaling;

static void rescale_part(const void *given, int64_t task, isobit_worker *worker) {
    const rescaling *job = given;
    float *floats = (float *)job->lane->state;
    double *doubles = (double *)job->lane->state, factor = job->factor;
    int64_t from = task * RESCALED_PER_TASK, to = isobit_min(from + RESCALED_PER_TASK, job->size);
    if (job->lane->model->grid.precision == ISOBIT_F32) {
        for (int64_t i = from; i < to; i++) {
            float value = (float)(factor * floats[i]);
            floats[i] = fabsf(value) < WAVE_TINY_f32 ? 0 : value;
        }
    } else {
        for (int64_t i = from; i < to; i++) {
            double value = factor * doubles[i];
            doubles[i] = fabs(value) < WAVE_TINY_f64 ? 0 : value;
        }
    }
    isobit_report(worker);
}

static void rescale(wave_lane *lane, int64_t size, int32_t exponent) {
    rescaling job = {lane, size, ldexp(1, exponent - lane->exponent)};
    isobit_wave_share(&lane->team, rescale_part, &job, isobit_divide_up(size, RESCALED_PER_TASK));
}

void isobit_wave_march(wave_lane *lane, wave_sweep sweep, int64_t from, int64_t to) {
    for (int64_t step = from; step < to && !lane->team.status;) {
        int32_t exponent = lane->exponents[step];
        if (exponent != lane->exponent && lane->exponent != WAVE_SILENT)
            rescale(lane, sweep.unstretch ? sweep.grid->recording_size : sweep.grid->state_size,
                    exponent);
        lane->exponent = exponent;
        wave_sweep part = sweep;
        part.steps = 1;
        while (step + part.steps < to && lane->exponents[step + part.steps] == exponent)
            part.steps++;
        part.gain = isobit_wave_gain(exponent);
        part.weight = ldexp(1, lane->exponents[lane->steps - 1] - exponent);
        part.signals += step * sweep.emitters->count;
        if (part.samples) part.samples += step * sweep.listeners->count;
        if (part.frames) part.frames += (step - from) * sweep.frame_step;
        lane->engine(&part, &lane->team);
        step += part.steps;
    }
}
