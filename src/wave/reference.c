/* The definition of a step, bit for bit. H is held times the impedance of free space. */
#include "numerics/half.h"
#include "numerics/real.h"
#include "runtime/scratch.h"
#include "wave/formulas.h"
#include "wave/passes.h"

typedef struct grid_cell {
    const wave_sweep *sweep;
    real *state;
    int64_t step, index[3], at;
} grid_cell;

static real flushed(real x) { return x > -TYPED(WAVE_TINY) && x < TYPED(WAVE_TINY) ? 0 : x; }

static real here(const grid_cell *cell, const void *array) {
    return ((const real *)array)[cell->at];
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
    real x = ahead[0] - ahead[-stride];
    for (int m = 1; m < grid->radius; m++)
        x = real_fma((real)cell->sweep->medium->ratios[m],
                     ahead[m * stride] - ahead[-(m + 1) * stride], x);
    if (!wave_in_layer(&grid->axes[axis], cell->index[axis])) return x;
    real *memory = in_slab(cell, grid->memory[half][c][axis], axis);
    real y = real_fma(filter_term(cell, axis, half == WAVE_H, WAVE_GAIN), x, *memory);
    remember(cell, axis, half == WAVE_H, x, memory);
    return y;
}

static void update_h(const grid_cell *cell, int c) {
    const wave_grid *grid = cell->sweep->grid;
    const wave_medium *medium = cell->sweep->medium;
    real *h = cell->state + grid->fields[WAVE_H][c] + cell->at;
    real inverse_mu = medium->inverse_mu[c] ? here(cell, medium->inverse_mu[c]) : 1;
    for (int turn = 1; turn <= 2; turn++) {
        int axis = (c + turn) % 3;
        if (axis < grid->first_axis) continue;
        real courant = (real)(turn == 1 ? -medium->courant[axis] : medium->courant[axis]);
        *h = real_fma(inverse_mu * courant, difference(cell, WAVE_H, c, axis), *h);
    }
}

/* Advances the Debye poles, and returns what they give back to E. */
static real relax(const grid_cell *cell, int c, real old) {
    const wave_grid *grid = cell->sweep->grid;
    real released = 0;
    for (int pole = 0; pole < grid->poles; pole++) {
        real *held =
            cell->state + grid->polarization + (pole * grid->electric + c) * grid->size + cell->at;
        real rate = (real)cell->sweep->medium->relaxation[pole];
        real charge = here(cell, cell->sweep->medium->strengths[pole][c]) * old;
        real polarization = *held + charge;
        released = real_fma(rate, polarization, released);
        *held = flushed(real_fma(-rate, polarization, polarization) + charge);
    }
    return released;
}

static char *in_frame(const grid_cell *cell, int64_t step, int c) {
    const wave_sweep *sweep = cell->sweep;
    int64_t bytes = sweep->bf16 ? 2 : sizeof(real);
    return sweep->frames + step * sweep->frame_step + (c * sweep->grid->size + cell->at) * bytes;
}

static real recorded(const grid_cell *cell, int64_t step, int c) {
    if (!cell->sweep->bf16) return *(const real *)in_frame(cell, step, c);
    return bf16_to_float(*(const uint16_t *)in_frame(cell, step, c));
}

static void record(const grid_cell *cell, int c, real e) {
    const wave_sweep *sweep = cell->sweep;
    for (int axis = sweep->grid->first_axis; sweep->unstretch && axis < 3; axis++) {
        if (!wave_in_layer(&sweep->grid->axes[axis], cell->index[axis])) continue;
        real *memory = in_slab(cell, sweep->grid->inverse_memory[c][axis], axis);
        e = (e - *memory) * filter_term(cell, axis, axis == c, WAVE_INVERSE_GAIN);
        remember(cell, axis, axis == c, e, memory);
    }
    if (!sweep->frames) return;
    e = flushed(e * (real)sweep->weight);
    if (!sweep->bf16) {
        *(real *)in_frame(cell, cell->step, c) = e;
        return;
    }
    *(uint16_t *)in_frame(cell, cell->step, c) = float_to_bf16((float)e);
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

static void update_e(const grid_cell *cell, int c) {
    const wave_sweep *sweep = cell->sweep;
    const wave_medium *medium = sweep->medium;
    real *field = cell->state + sweep->grid->fields[WAVE_E][c] + cell->at;
    real old = *field, respond = here(cell, medium->respond[c]);
    int a = (c + 1) % 3, b = (c + 2) % 3;
    real curl = (real)medium->courant[a] * difference(cell, WAVE_E, c, a);
    curl = real_fma((real)-medium->courant[b], difference(cell, WAVE_E, c, b), curl);
    real e = flushed(real_fma(respond, curl, here(cell, medium->retain[c]) * old));

    if (sweep->grid->poles) e = flushed(real_fma(respond, relax(cell, c, old), e));
    if (sweep->mode == WAVE_SCATTER) {
        real now = recorded(cell, cell->step, c), before = recorded(cell, cell->step - 1, c);
        real drive = real_fma(here(cell, sweep->terms[0][c]), now - before,
                              here(cell, sweep->terms[1][c]) * (now + before));
        e = flushed(real_fma(respond, drive, e));
    }
    for (const wave_point *p = NULL; (p = next_point(cell, sweep->emitters, c, p));) {
        double signal = sweep->signals[cell->step * sweep->emitters->count + p->index];
        e = flushed(real_fma(respond, (real)(signal * sweep->gain), e));
    }
    *field = e;

    for (const wave_point *p = NULL;
         sweep->samples && (p = next_point(cell, sweep->listeners, c, p));)
        sweep->samples[cell->step * sweep->listeners->count + p->index] = e / sweep->gain;
    if (sweep->mode == WAVE_RECORD) record(cell, c, e);
    if (sweep->mode == WAVE_CORRELATE) {
        real *change = (real *)sweep->terms[0][c] + cell->at;
        real *sum = (real *)sweep->terms[1][c] + cell->at;
        *change = real_fma(recorded(cell, cell->step, c), e - old, *change);
        *sum = real_fma(recorded(cell, cell->step, c), e + old, *sum);
    }
}

static bool update_half(const wave_sweep *sweep, int64_t step, int half, isobit_worker *worker) {
    const wave_grid *grid = sweep->grid;
    for (int64_t i = 0; i < grid->axes[0].length; i++) {
        for (int64_t j = 0; j < grid->axes[1].length; j++) {
            for (int64_t k = 0; k < grid->axes[2].length; k++) {
                grid_cell cell = {sweep, sweep->state, step, {i, j, k}, wave_offset(grid, i, j, k)};
                for (int c = 0; c < 3; c++)
                    if (wave_has_component(grid->first_axis, half, c))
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
    for (int64_t step = 0; step < sweep->steps; step++)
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
