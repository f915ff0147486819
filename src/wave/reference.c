/* The definition of a step, bit for bit. H is held times the impedance of free space. */
#include <string.h>

#include "numerics/half.h"
#include "numerics/real.h"
#include "wave/formulas.h"
#include "wave/sweep.h"

typedef struct cell {
    const wave_sweep *sweep;
    real *state;
    int64_t step, index[3], at;
} cell;

static real flushed(real x) { return x > -TYPED(WAVE_TINY) && x < TYPED(WAVE_TINY) ? 0 : x; }

static real here(const cell *it, const void *array) { return ((const real *)array)[it->at]; }

static real *in_slab(const cell *it, int64_t slab, int axis) {
    const int64_t *index = it->index;
    return it->state + slab + wave_slab_offset(it->sweep->grid, axis, index[0], index[1], index[2]);
}

static real filter_term(const cell *it, int axis, bool between_nodes, int term) {
    return ((const real *)it->sweep->medium->filters[axis][between_nodes][term])[it->index[axis]];
}

static void remember(const cell *it, int axis, bool between_nodes, real x, real *memory) {
    *memory = flushed(real_fma(filter_term(it, axis, between_nodes, WAVE_DECAY), *memory,
                               filter_term(it, axis, between_nodes, WAVE_FEED) * x));
}

/* The difference, along an axis, that enters component c's curl. */
static real difference(const cell *it, int half, int c, int axis) {
    const wave_grid *grid = it->sweep->grid;
    int64_t stride = grid->axes[axis].stride;
    const real *ahead = it->state + grid->fields[!half][3 - c - axis] + it->at;
    if (half == WAVE_H) ahead += stride;
    real x = ahead[0] - ahead[-stride];
    for (int m = 1; m < grid->radius; m++)
        x = real_fma((real)it->sweep->medium->ratios[m],
                     ahead[m * stride] - ahead[-(m + 1) * stride], x);
    if (!wave_in_layer(&grid->axes[axis], it->index[axis])) return x;
    real *memory = in_slab(it, grid->memory[half][c][axis], axis);
    real y = real_fma(filter_term(it, axis, half == WAVE_H, WAVE_GAIN), x, *memory);
    remember(it, axis, half == WAVE_H, x, memory);
    return y;
}

static void update_h(const cell *it, int c) {
    const wave_grid *grid = it->sweep->grid;
    const wave_medium *medium = it->sweep->medium;
    real *h = it->state + grid->fields[WAVE_H][c] + it->at;
    real inverse_mu = medium->inverse_mu[c] ? here(it, medium->inverse_mu[c]) : 1;
    for (int turn = 1; turn <= 2; turn++) {
        int axis = (c + turn) % 3;
        if (axis < grid->first_axis) continue;
        real courant = (real)(turn == 1 ? -medium->courant[axis] : medium->courant[axis]);
        *h = real_fma(inverse_mu * courant, difference(it, WAVE_H, c, axis), *h);
    }
}

/* Advances the Debye poles, and returns what they give back to E. */
static real relax(const cell *it, int c, real old) {
    const wave_grid *grid = it->sweep->grid;
    real released = 0;
    for (int pole = 0; pole < grid->poles; pole++) {
        real *held =
            it->state + grid->polarization + (pole * grid->electric + c) * grid->size + it->at;
        real rate = (real)it->sweep->medium->relaxation[pole];
        real charge = here(it, it->sweep->medium->strengths[pole][c]) * old;
        real polarization = *held + charge;
        released = real_fma(rate, polarization, released);
        *held = flushed(real_fma(-rate, polarization, polarization) + charge);
    }
    return released;
}

static char *in_frame(const cell *it, int64_t step, int c) {
    const wave_sweep *sweep = it->sweep;
    int64_t bytes = sweep->bf16 ? 2 : sizeof(real);
    return sweep->frames + step * sweep->frame_step + (c * sweep->grid->size + it->at) * bytes;
}

static real recorded(const cell *it, int64_t step, int c) {
    if (!it->sweep->bf16) return *(const real *)in_frame(it, step, c);
    return bf16_to_float(*(const uint16_t *)in_frame(it, step, c));
}

static void record(const cell *it, int c, real e) {
    const wave_sweep *sweep = it->sweep;
    for (int axis = sweep->grid->first_axis; sweep->unstretch && axis < 3; axis++) {
        if (!wave_in_layer(&sweep->grid->axes[axis], it->index[axis])) continue;
        real *memory = in_slab(it, sweep->grid->inverse_memory[c][axis], axis);
        e = (e - *memory) * filter_term(it, axis, axis == c, WAVE_INVERSE_GAIN);
        remember(it, axis, axis == c, e, memory);
    }
    if (!sweep->frames) return;
    e = flushed(e * (real)sweep->weight);
    if (!sweep->bf16) {
        *(real *)in_frame(it, it->step, c) = e;
        return;
    }
    *(uint16_t *)in_frame(it, it->step, c) = float_to_bf16((float)e);
}

/* The next of the row's points that lies on this component of this cell, or NULL. */
static const wave_point *next_point(const cell *it, const wave_points *set, int c,
                                    const wave_point *after) {
    int64_t row = it->index[0] * it->sweep->grid->axes[1].length + it->index[1];
    for (const wave_point *point = after ? after + 1 : set->points + set->first[row];
         point < set->points + set->first[row + 1]; point++)
        if (point->column == it->index[2] && point->component == c) return point;
    return NULL;
}

static void update_e(const cell *it, int c) {
    const wave_sweep *sweep = it->sweep;
    const wave_medium *medium = sweep->medium;
    real *field = it->state + sweep->grid->fields[WAVE_E][c] + it->at;
    real old = *field, respond = here(it, medium->respond[c]);
    int a = (c + 1) % 3, b = (c + 2) % 3;
    real curl = (real)medium->courant[a] * difference(it, WAVE_E, c, a);
    curl = real_fma((real)-medium->courant[b], difference(it, WAVE_E, c, b), curl);
    real e = flushed(real_fma(respond, curl, here(it, medium->retain[c]) * old));

    if (sweep->grid->poles) e = flushed(real_fma(respond, relax(it, c, old), e));
    if (sweep->duty == WAVE_SCATTER) {
        real now = recorded(it, it->step, c), before = recorded(it, it->step - 1, c);
        real drive = real_fma(here(it, sweep->terms[0][c]), now - before,
                              here(it, sweep->terms[1][c]) * (now + before));
        e = flushed(real_fma(respond, drive, e));
    }
    for (const wave_point *p = NULL; (p = next_point(it, sweep->emitters, c, p));) {
        double signal = sweep->signals[it->step * sweep->emitters->count + p->index];
        e = flushed(real_fma(respond, (real)(signal * sweep->gain), e));
    }
    *field = e;

    for (const wave_point *p = NULL;
         sweep->samples && (p = next_point(it, sweep->listeners, c, p));)
        sweep->samples[it->step * sweep->listeners->count + p->index] = e / sweep->gain;
    if (sweep->duty == WAVE_RECORD) record(it, c, e);
    if (sweep->duty == WAVE_CORRELATE) {
        real *change = (real *)sweep->terms[0][c] + it->at;
        real *sum = (real *)sweep->terms[1][c] + it->at;
        *change = real_fma(recorded(it, it->step, c), e - old, *change);
        *sum = real_fma(recorded(it, it->step, c), e + old, *sum);
    }
}

static bool update_half(const wave_sweep *sweep, int64_t step, int half, isobit_worker *worker) {
    const wave_grid *grid = sweep->grid;
    for (int64_t i = 0; i < grid->axes[0].length; i++) {
        for (int64_t j = 0; j < grid->axes[1].length; j++) {
            for (int64_t k = 0; k < grid->axes[2].length; k++) {
                cell it = {sweep, sweep->state, step, {i, j, k}, wave_offset(grid, i, j, k)};
                for (int c = 0; c < 3; c++)
                    if (wave_has_component(grid->first_axis, half, c))
                        (half == WAVE_H ? update_h : update_e)(&it, c);
            }
            if (!isobit_advance(worker, half == WAVE_E ? grid->axes[2].length : 0)) return false;
        }
    }
    return true;
}

static void run_steps(const void *job, int64_t task, isobit_worker *worker) {
    const wave_sweep *sweep = job;
    (void)task;
    for (int64_t step = 0; step < sweep->steps; step++)
        if (!update_half(sweep, step, WAVE_H, worker) || !update_half(sweep, step, WAVE_E, worker))
            return;
}

static void run_sweep(const wave_sweep *sweep, wave_team *team) {
    isobit_wave_share(team, run_steps, sweep, 1);
}

isobit_status VARIANT(isobit_reference_maxwell)(const void *call, isobit_context *context) {
    return isobit_wave_run(call, run_sweep, 1, context);
}
