#include "wave/shot.h"

#include <math.h>
#include <string.h>

#include "wave/values.h"

/* A scaled current of this size lowers the exponent. A Ricker pulse grows by less than that. */
#define RESCALE_AT 0x1p40

enum { RESCALED_PER_TASK = 1 << 18, RESAMPLED_STEPS_PER_TASK = 1 << 16 };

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

static bool is_on_h(const isobit_wave_field *fields, int64_t point) {
    return fields && wave_half_of(fields[point]) == WAVE_H;
}

/* A 2-D model is one metre deep. */
static double spacing_along(const isobit_wave_problem *p, int axis) {
    return axis < p->axes ? p->spacing[axis] : 1;
}

/* A source's length, in units of the spacing along z. */
static double relative_length(const isobit_wave_problem *p, int64_t source) {
    if (!p->source_fields) return 1;
    return spacing_along(p, (int)(p->source_fields[source] - ISOBIT_WAVE_FIELD_EX) % 3) /
           spacing_along(p, 2);
}

static double resistance_of(const isobit_wave_problem *p, int64_t source) {
    return p->source_resistances ? p->source_resistances[source] : 0;
}

/* What a current is multiplied by. */
static double drive_factor(const isobit_wave_problem *p, int64_t source) {
    double factor = -relative_length(p, source);
    if (is_on_h(p->source_fields, source)) return factor * WAVE_ADMITTANCE;
    return resistance_of(p, source) > 0 ? factor / resistance_of(p, source) : factor;
}

double isobit_wave_resistor_loss(const isobit_wave_problem *p, int64_t source) {
    if (resistance_of(p, source) == 0) return 0;
    double length = relative_length(p, source), area = p->spacing[0] * p->spacing[1];
    return wave_loss_unit(p) * (length * length * spacing_along(p, 2)) /
           (resistance_of(p, source) * area);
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

/* Between the currents and a table of steps. A task has some samples of one source. */
typedef struct resampling {
    const wave_shot *shot;
    void *currents;
    double *table;
    int64_t start;
    int64_t task_samples, source_tasks;
} resampling;

/* Many sources with many substeps take longer than the sweeps. The tasks are there to be
 * cancelled, and stay on one thread, since the sources' columns of a table share cache lines. */
static void resample(isobit_task_fn function, resampling job) {
    const isobit_wave_problem *p = &job.shot->model->problem;
    job.task_samples = isobit_divide_up(RESAMPLED_STEPS_PER_TASK, p->substeps);
    job.source_tasks = isobit_divide_up(job.shot->steps / p->substeps, job.task_samples);
    isobit_run_tasks(job.shot->context, function, &job, p->sources * job.source_tasks, 1, 0);
}

static void load_part(const void *given, int64_t task, isobit_worker *worker) {
    const resampling *job = given;
    const wave_model *model = job->shot->model;
    const isobit_wave_problem *p = &model->problem;
    int64_t s = task / job->source_tasks, source = job->shot->index * p->sources + s;
    int64_t steps = job->task_samples * p->substeps, from = task % job->source_tasks * steps;
    int64_t to = isobit_min(from + steps, job->shot->steps), start = job->start * p->substeps;
    double factor = drive_factor(p, source);
    for (int64_t step = from; step < to; step++)
        job->table[step * p->sources + s] =
            job->currents ? factor * interpolate(model, job->currents, source, start + step) : 0;
    isobit_report(worker);
}

void isobit_wave_load_drive(const wave_shot *shot, const void *currents, int64_t start,
                            double *drive) {
    resample(load_part, (resampling){shot, (void *)currents, drive, .start = start});
}

static void unload_part(const void *given, int64_t task, isobit_worker *worker) {
    const resampling *job = given;
    const wave_shot *shot = job->shot;
    const isobit_wave_problem *p = &shot->model->problem;
    int64_t s = task / job->source_tasks, source = shot->index * p->sources + s;
    int64_t from = task % job->source_tasks * job->task_samples;
    int64_t reach = p->substeps == 1 ? 0 : WAVE_REACH;
    bool magnetic = is_on_h(p->source_fields, source);
    double factor = drive_factor(p, source) * wave_field_unit(p) * (magnetic ? -1 : 1);
    for (int64_t n = from; n < isobit_min(from + job->task_samples, p->nt); n++) {
        double sum = 0;
        int64_t end = isobit_min(n + reach + 1, p->nt) * p->substeps;
        for (int64_t step = isobit_max(n - reach, 0) * p->substeps; step < end; step++) {
            int64_t tap = step % p->substeps * WAVE_TAPS + WAVE_REACH + n - step / p->substeps;
            sum += shot->model->taps[tap] *
                   job->table[(shot->steps - 1 - step + magnetic) * p->sources + s];
        }
        store_real(p->precision, job->currents, source * p->nt + n, factor * sum);
    }
    isobit_report(worker);
}

void isobit_wave_unload_drive(const wave_shot *shot, const double *reversed, void *currents) {
    resample(unload_part, (resampling){shot, currents, .table = (double *)reversed});
}

void isobit_wave_load_weights(const wave_shot *shot, const void *weights) {
    const isobit_wave_problem *p = &shot->model->problem;
    memset(shot->samples, 0, (size_t)((shot->steps + 1) * p->receivers) * sizeof(double));
    for (int64_t r = 0; r < p->receivers; r++) {
        int64_t receiver = shot->index * p->receivers + r;
        bool magnetic = is_on_h(p->receiver_fields, receiver);
        for (int64_t n = 0; n < p->nt; n++)
            shot->samples[((p->nt - 1 - n) * p->substeps + magnetic) * p->receivers + r] =
                (magnetic ? -WAVE_ADMITTANCE : 1) *
                load_real(p->precision, weights, receiver * p->nt + n);
    }
}

void isobit_wave_plan_exponents(wave_shot *shot) {
    int32_t exponent = shot->exponent;
    int64_t sources = shot->sources.count;
    bool is_loaded = !isobit_stopped(shot->context);
    for (int64_t step = 0; step < shot->steps; step++) {
        double peak = is_loaded ? isobit_wave_peak(shot->drive + step * sources, sources) : 0;
        if (exponent == WAVE_SILENT || peak * isobit_wave_gain(exponent) >= RESCALE_AT)
            exponent = isobit_wave_exponent_for(peak);
        shot->exponents[step] = exponent;
    }
}

void isobit_wave_begin(wave_shot *shot, int64_t state_size) {
    isobit_wave_load_drive(shot, shot->model->problem.currents, 0, shot->drive);
    shot->exponent = WAVE_SILENT;
    isobit_wave_plan_exponents(shot);
    isobit_wave_copy(shot->context, shot->state, NULL,
                     state_size * shot->model->grid.element_bytes);
}

void isobit_wave_store_traces(const wave_shot *shot, void *traces) {
    const isobit_wave_problem *p = &shot->model->problem;
    int64_t length = shot->steps / p->substeps;
    for (int64_t r = 0; r < p->receivers && !isobit_stopped(shot->context); r++) {
        int64_t receiver = shot->index * p->receivers + r;
        double unit =
            wave_snapshot_unit(p, is_on_h(p->receiver_fields, receiver) ? WAVE_H : WAVE_E);
        for (int64_t n = 0; n < length; n++)
            store_real(p->precision, traces, receiver * length + n,
                       unit * shot->samples[((n + 1) * p->substeps - 1) * p->receivers + r]);
    }
}

wave_sweep isobit_wave_forward_sweep(const wave_shot *shot) {
    return (wave_sweep){.grid = &shot->model->grid,
                        .medium = &shot->model->medium,
                        .state = shot->state,
                        .emitters = &shot->sources,
                        .signals = shot->drive,
                        .listeners = &shot->receivers,
                        .samples = shot->samples,
                        .resistors = shot->resistors};
}

wave_sweep isobit_wave_backward_sweep(const wave_shot *shot, void *state, int32_t exponent) {
    return (wave_sweep){.grid = &shot->model->grid,
                        .medium = &shot->model->medium,
                        .state = state,
                        .gain = isobit_wave_gain(exponent),
                        .emitters = &shot->receivers,
                        .signals = shot->samples,
                        .listeners = &shot->sources,
                        .samples = shot->second_drive,
                        .resistors = shot->resistors,
                        .weight = 1};
}

typedef struct rescaling {
    const wave_sweep *sweep;
    int64_t size;
    double factor;
} rescaling;

static void rescale_part(const void *given, int64_t task, isobit_worker *worker) {
    const rescaling *job = given;
    int64_t from = task * RESCALED_PER_TASK, to = isobit_min(from + RESCALED_PER_TASK, job->size);
    ISOBIT_SCALAR_VARIANT(isobit_wave_rescale_values, job->sweep->grid->precision)
    (job->sweep->state, from, to, job->factor);
    isobit_report(worker);
}

static void rescale(wave_shot *shot, const wave_sweep *sweep, int32_t exponent) {
    int64_t size = sweep->unstretches ? wave_recording_size(sweep->grid, sweep->recording.magnetic)
                                      : sweep->grid->state_size;
    rescaling job = {sweep, size, ldexp(1, exponent - shot->exponent)};
    isobit_run_tasks(shot->context, rescale_part, &job, isobit_divide_up(size, RESCALED_PER_TASK),
                     isobit_max_threads(shot->context), 0);
}

void isobit_wave_march(wave_shot *shot, wave_sweep sweep, int64_t from, int64_t to) {
    for (int64_t step = from; step < to && !isobit_stopped(shot->context);) {
        int32_t exponent = shot->exponents[step];
        if (exponent != shot->exponent && shot->exponent != WAVE_SILENT)
            rescale(shot, &sweep, exponent);
        shot->exponent = exponent;
        wave_sweep part = sweep;
        part.first = step;
        part.steps = 1;
        while (step + part.steps < to && shot->exponents[step + part.steps] == exponent)
            part.steps++;
        part.gain = isobit_wave_gain(exponent);
        part.weight = ldexp(1, shot->exponents[shot->steps - 1] - exponent);
        shot->run_sweep(&part, shot->context);
        step += part.steps;
    }
}
