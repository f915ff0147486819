/* The definition of a step, bit for bit. H is held times the impedance of free space. */
#include "numerics/half.h"
#include "numerics/real.h"
#include "runtime/scratch.h"
#include "wave/formulas.h"
#include "wave/passes.h"

typedef struct grid_cell {
    const wave_sweep *sweep;
    real *state;
    int64_t step, index[3], at, medium_at;
} grid_cell;

static real flushed(real x) { return x > -TYPED(WAVE_TINY) && x < TYPED(WAVE_TINY) ? 0 : x; }

static real *in_array(const grid_cell *cell, void *array) { return (real *)array + cell->at; }

/* NULL stands for 1. */
static real coefficient(const grid_cell *cell, const void *array) {
    return array ? ((const real *)array)[cell->medium_at] : 1;
}

static real *in_slab(const grid_cell *cell, int64_t slab, int axis) {
    const int64_t *index = cell->index;
    return cell->state + slab +
           wave_slab_offset(cell->sweep->grid, axis, index[0], index[1], index[2]);
}

static real filter_term(const grid_cell *cell, int axis, bool between_nodes, int term) {
    return (
        (const real *)cell->sweep->medium->filters[axis][between_nodes][term])[cell->index[axis]];
}

static void remember(const grid_cell *cell, int axis, bool between_nodes, real x, real *memory) {
    *memory = flushed(real_fma(filter_term(cell, axis, between_nodes, WAVE_DECAY), *memory,
                               filter_term(cell, axis, between_nodes, WAVE_FEED) * x));
}

/* The difference, along an axis, that enters component c's curl. */
static real difference(const grid_cell *cell, int half, int c, int axis) {
    const wave_grid *grid = cell->sweep->grid;
    int64_t stride = grid->axes[axis].stride;
    const real *ahead = cell->state + grid->fields[!half][3 - c - axis] + cell->at;
    if (half == WAVE_H) ahead += stride;
    const wave_mirrors *mirrors = cell->sweep->medium->mirrors;
    int code = mirrors ? wave_mirror_codes(mirrors, half, c, axis)[cell->at] : 0,
        radius = grid->radius;
    real taps[2 * WAVE_MAX_RADIUS] = {0};
    for (int tap = 0; tap < 2 * radius; tap++) {
        wave_image image = code ? mirrors->images[half][code][tap] : (wave_image){(int8_t)tap, 1};
        taps[tap] = (real)image.sign * ahead[(image.tap - radius) * stride];
    }
    real x = taps[radius] - taps[radius - 1];
    for (int m = 1; m < radius; m++)
        x = real_fma((real)cell->sweep->medium->ratios[m], taps[radius + m] - taps[radius - 1 - m],
                     x);
    if (!wave_in_layer(&grid->axes[axis], cell->index[axis])) return x;
    real *memory = in_slab(cell, grid->memory[half][c][axis], axis);
    real y = real_fma(filter_term(cell, axis, half == WAVE_H, WAVE_GAIN), x, *memory);
    remember(cell, axis, half == WAVE_H, x, memory);
    return y;
}

/* Advances the Debye poles, and returns what they give back to E. */
static real relax(const grid_cell *cell, int c, real old) {
    const wave_grid *grid = cell->sweep->grid;
    real released = 0;
    for (int pole = 0; pole < grid->poles; pole++) {
        int64_t array = pole * grid->electric + c - wave_first_component(grid->mode, WAVE_E);
        real *held = cell->state + grid->polarization + array * grid->size + cell->at;
        real rate = (real)cell->sweep->medium->relaxation[pole];
        real charge = coefficient(cell, cell->sweep->medium->strengths[pole][c]) * old;
        real polarization = *held + charge;
        released = real_fma(rate, polarization, released);
        *held = flushed(real_fma(-rate, polarization, polarization) + charge);
    }
    return released;
}

/* Advances a pole of strength 1 by the sum of a field before and after the step, and returns the
 * change of its polarization. */
static real unit_pole(const grid_cell *cell, const wave_terms *terms, int pole, int c, real sum) {
    real *held = in_array(cell, terms->memories[WAVE_BY_POLE + pole][c]);
    real change = (real)cell->sweep->medium->relaxation[pole] * real_fma((real)0.5, sum, -*held);
    *held = flushed(*held + change);
    return change;
}

static real load_frame(const grid_cell *cell, const wave_frames *frames, int64_t step, int half,
                       int c) {
    if (!frames->data) return 0;
    const char *value = wave_in_frame(cell->sweep->grid, frames, step, half, c, cell->at);
    return frames->bf16 ? bf16_to_float(*(const uint16_t *)value) : *(const real *)value;
}

static void store_frame(const grid_cell *cell, const wave_frames *frames, int half, int c, real x) {
    if (!frames->data || (half == WAVE_H && !frames->magnetic)) return;
    char *value = wave_in_frame(cell->sweep->grid, frames, cell->step, half, c, cell->at);
    x = flushed(x * (real)cell->sweep->weight);
    if (frames->bf16)
        *(uint16_t *)value = float_to_bf16((float)x);
    else
        *(real *)value = x;
}

static void record(const grid_cell *cell, int half, int c, real x) {
    const wave_sweep *sweep = cell->sweep;
    store_frame(cell, &sweep->plain, half, c, x);
    if (!sweep->unstretches || (half == WAVE_H && !sweep->recording.magnetic)) return;
    for (int axis = sweep->grid->first_axis; axis < 3; axis++) {
        if (!wave_in_layer(&sweep->grid->axes[axis], cell->index[axis])) continue;
        real *memory = in_slab(cell, sweep->grid->inverse_memory[half][c][axis], axis);
        bool between = wave_is_between(half, c, axis);
        x = (x - *memory) * filter_term(cell, axis, between, WAVE_INVERSE_GAIN);
        remember(cell, axis, between, x, memory);
    }
    store_frame(cell, &sweep->recording, half, c, x);
}

/* The next of the row's points that lies on this component of this cell, or NULL. */
static const wave_point *next_point(const grid_cell *cell, const wave_points *set, int c,
                                    const wave_point *after) {
    int64_t row = cell->index[0] * cell->sweep->grid->axes[1].length + cell->index[1];
    for (const wave_point *point = after ? after + 1 : set->points + set->first[row];
         point < set->points + set->first[row + 1]; point++)
        if (point->column == cell->index[2] && point->component == c) return point;
    return NULL;
}

static real emit(const grid_cell *cell, int component, real respond, real x) {
    const wave_sweep *sweep = cell->sweep;
    for (const wave_point *p = NULL;
         sweep->signals && (p = next_point(cell, sweep->emitters, component, p));) {
        double signal = sweep->signals[cell->step * sweep->emitters->count + p->index];
        x = flushed(real_fma(respond, (real)(signal * sweep->gain), x));
    }
    return x;
}

static void take_samples(const grid_cell *cell, int component, real x) {
    const wave_sweep *sweep = cell->sweep;
    for (const wave_point *p = NULL;
         sweep->samples && (p = next_point(cell, sweep->listeners, component, p));)
        sweep->samples[cell->step * sweep->listeners->count + p->index] = x / sweep->gain;
}

/* H's loss and sources come before its curl, so that a kernel can take both curls in one go. */
static void update_h(const grid_cell *cell, int c) {
    const wave_sweep *sweep = cell->sweep;
    const wave_medium *medium = sweep->medium;
    real *field = cell->state + sweep->grid->fields[WAVE_H][c] + cell->at;
    real h = *field, inverse_mu = coefficient(cell, medium->inverse_mu[c]);
    if (medium->magnetic_retain[c]) h = flushed(coefficient(cell, medium->magnetic_retain[c]) * h);
    if (sweep->changes && sweep->changes->arrays[WAVE_BY_MU][c]) {
        real change = load_frame(cell, &sweep->incident, cell->step, WAVE_H, c) -
                      load_frame(cell, &sweep->incident, cell->step - 1, WAVE_H, c);
        h = flushed(real_fma(inverse_mu,
                             *in_array(cell, sweep->changes->arrays[WAVE_BY_MU][c]) * change, h));
    }
    h = emit(cell, WAVE_ON_H + c, inverse_mu, h);
    for (int turn = 1; turn <= 2; turn++) {
        int axis = (c + turn) % 3;
        if (axis < sweep->grid->first_axis) continue;
        real courant = (real)(turn == 1 ? -medium->courant[axis] : medium->courant[axis]);
        h = real_fma(inverse_mu * courant, difference(cell, WAVE_H, c, axis), h);
    }
    *field = h;

    take_samples(cell, WAVE_ON_H + c, h);
    record(cell, WAVE_H, c, h);
    if (!sweep->sums || !sweep->sums->arrays[WAVE_BY_MU][c]) return;
    real *sum = in_array(cell, sweep->sums->arrays[WAVE_BY_MU][c]);
    real *before = in_array(cell, sweep->sums->memories[WAVE_BY_MU][c]);
    real now = load_frame(cell, &sweep->forward, cell->step, WAVE_H, c);
    *sum = real_fma(h, now - *before, *sum);
    *before = now;
}

static real curl_of_h(const grid_cell *cell, int c) {
    const double *courant = cell->sweep->medium->courant;
    int a = (c + 1) % 3, b = (c + 2) % 3, first_axis = cell->sweep->grid->first_axis;
    real curl = a < first_axis ? 0 : (real)courant[a] * difference(cell, WAVE_E, c, a);
    return b < first_axis ? curl
                          : real_fma((real)-courant[b], difference(cell, WAVE_E, c, b), curl);
}

static real scatter(const grid_cell *cell, int c, real respond, real e) {
    const wave_sweep *sweep = cell->sweep;
    void *const(*changes)[3] = sweep->changes->arrays;
    real now = load_frame(cell, &sweep->incident, cell->step, WAVE_E, c);
    real before = load_frame(cell, &sweep->incident, cell->step - 1, WAVE_E, c);
    real drive = real_fma(*in_array(cell, changes[WAVE_BY_EPS][c]), now - before,
                          *in_array(cell, changes[WAVE_BY_SIGMA][c]) * (now + before));
    e = flushed(real_fma(respond, drive, e));
    for (int pole = 0; pole < sweep->grid->poles && changes[WAVE_BY_POLE][c]; pole++) {
        drive = *in_array(cell, changes[WAVE_BY_POLE + pole][c]) *
                unit_pole(cell, sweep->changes, pole, c, now + before);
        e = flushed(real_fma(respond, drive, e));
    }
    return e;
}

static void correlate(const grid_cell *cell, int c, real old, real e) {
    const wave_sweep *sweep = cell->sweep;
    real kept = load_frame(cell, &sweep->forward, cell->step, WAVE_E, c);
    for (int material = 0; material < WAVE_BY_POLE + sweep->grid->poles; material++) {
        if (material == WAVE_BY_MU || !sweep->sums->arrays[material][c]) continue;
        real *sum = in_array(cell, sweep->sums->arrays[material][c]);
        real x = material == WAVE_BY_EPS ? e - old : e + old;
        if (material >= WAVE_BY_POLE)
            x = unit_pole(cell, sweep->sums, material - WAVE_BY_POLE, c, x);
        *sum = real_fma(kept, x, *sum);
    }
}

static void update_e(const grid_cell *cell, int c) {
    const wave_sweep *sweep = cell->sweep;
    const wave_medium *medium = sweep->medium;
    real *field = cell->state + sweep->grid->fields[WAVE_E][c] + cell->at;
    real old = *field, respond = coefficient(cell, medium->respond[c]);
    real e =
        flushed(real_fma(respond, curl_of_h(cell, c), coefficient(cell, medium->retain[c]) * old));
    if (sweep->grid->poles) e = flushed(real_fma(respond, relax(cell, c, old), e));
    if (sweep->changes) e = scatter(cell, c, respond, e);
    e = emit(cell, c, respond, e);
    const wave_resistors *resistors = &sweep->resistors;
    for (const wave_point *p = NULL;
         resistors->points && (p = next_point(cell, resistors->points, c, p));) {
        real loss = respond * (real)resistors->losses[p->index];
        e = flushed(real_fma(-loss, old, e) / (1 + loss));
    }
    *field = e;

    take_samples(cell, c, e);
    record(cell, WAVE_E, c, e);
    if (sweep->sums && sweep->forward.data) correlate(cell, c, old, e);
}

static bool update_half(const wave_sweep *sweep, int64_t step, int half, isobit_worker *worker) {
    const wave_grid *grid = sweep->grid;
    for (int64_t i = 0; i < grid->axes[0].length; i++) {
        for (int64_t j = 0; j < grid->axes[1].length; j++) {
            for (int64_t k = 0; k < grid->axes[2].length; k++) {
                grid_cell cell = {sweep,
                                  sweep->state,
                                  step,
                                  {i, j, k},
                                  wave_offset(grid, i, j, k),
                                  wave_medium_row(grid, sweep->medium, i, j) + k};
                for (int c = 0; c < 3; c++)
                    if (wave_has_component(grid->mode, half, c))
                        (half == WAVE_H ? update_h : update_e)(&cell, c);
            }
            isobit_report(worker); /* a row with many points is far more work than it counts as */
            if (!isobit_advance(worker, half == WAVE_E ? grid->axes[2].length : 0)) return false;
        }
    }
    return true;
}

static void run_steps(const void *job, int64_t task, isobit_worker *worker) {
    const wave_sweep *sweep = job;
    (void)task;
    for (int64_t step = sweep->first; step < sweep->first + sweep->steps; step++)
        if (!update_half(sweep, step, WAVE_H, worker) || !update_half(sweep, step, WAVE_E, worker))
            return;
}

static void run_sweep(const wave_sweep *sweep, isobit_context *context) {
    isobit_run_tasks(context, run_steps, sweep, 1, 1, 0);
}

/* The whole pass stays on this thread, as if it were a task. */
isobit_status VARIANT(isobit_reference_maxwell)(const void *call, isobit_context *context) {
    int64_t bytes = wave_scratch_bytes(&((const wave_call *)call)->model.grid);
    isobit_worker worker = {.context = context, .scratch = isobit_scratch_take(bytes)};
    if (!worker.scratch) return ISOBIT_ERROR_MEMORY;
    isobit_context alone = isobit_task_context(&worker);
    isobit_status status = isobit_wave_run(call, run_sweep, &alone);
    isobit_scratch_give(worker.scratch);
    return status;
}
