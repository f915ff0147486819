/* What happens to a row of E after its curl, while it is still in L1. */
#include "backends/simd/wave/rows.h"

INLINE void store_frame(char *frame, int64_t k, vec v, bool bf16) {
    if (bf16)
        vstore_bf16(frame + 2 * k, v);
    else
        vstore((real *)frame + k, v);
}

/* Advances a pole of strength 1, and returns the change of its polarization. */
INLINE vec unit_pole(real *memory, vec rate, vec sum) {
    vec held = vload(memory), change = rate * vfma(vsplat((real)0.5), sum, -held);
    vstore(memory, vflush(held + change));
    return change;
}

static void scatter(const grid_row *row, int c) {
    const wave_sweep *sweep = row->sweep;
    const wave_terms *changes = sweep->changes;
    real *e = field_row(row, WAVE_E, c);
    const real *respond = medium_row(sweep->medium->respond[c], row);
    const real *by_change = row_in(changes->arrays[WAVE_BY_EPS][c], row),
               *by_sum = row_in(changes->arrays[WAVE_BY_SIGMA][c], row);
    const char *frame = frame_row(row, &sweep->incident, 0, WAVE_E, c),
               *earlier = frame - sweep->incident.stride;
    EACH_VECTOR(k, row) {
        vec now = load_frame(frame, k, false), before = load_frame(earlier, k, false);
        vec drive = vfma(vload(by_change + k), now - before, vload(by_sum + k) * (now + before));
        vstore(e + k, vflush(vfma(vload(respond + k), drive, vload(e + k))));
    }
    for (int pole = 0; pole < sweep->grid->poles && changes->arrays[WAVE_BY_POLE][c]; pole++) {
        const real *strengths = row_in(changes->arrays[WAVE_BY_POLE + pole][c], row);
        real *memory = row_in(changes->memories[WAVE_BY_POLE + pole][c], row);
        vec rate = vsplat((real)sweep->medium->relaxation[pole]);
        EACH_VECTOR(k, row) {
            vec sum = load_frame(frame, k, false) + load_frame(earlier, k, false);
            vec drive = vload(strengths + k) * unit_pole(memory + k, rate, sum);
            vstore(e + k, vflush(vfma(vload(respond + k), drive, vload(e + k))));
        }
    }
}

/* The next of the set's points that lies on the half, in the row's columns; or NULL. */
INLINE const wave_point *next_point(const grid_row *row, const wave_points *set, int half,
                                    const wave_point *after) {
    int64_t index = row->i * row->sweep->grid->axes[1].length + row->j;
    for (const wave_point *point = after ? after + 1 : set->points + set->first[index];
         point < set->points + set->first[index + 1]; point++)
        if (point->column >= row->from && point->column < row->to &&
            (point->component >= WAVE_ON_H) == (half == WAVE_H))
            return point;
    return NULL;
}

#define EACH_POINT(point, row, set, half)                                                          \
    for (const wave_point *(point) = NULL; ((point) = next_point(row, set, half, point));)

INLINE real *field_of(const grid_row *row, int half, const wave_point *point) {
    return field_row(row, half, point->component % WAVE_ON_H) + point->column;
}

INLINE real response_of(const grid_row *row, int half, const wave_point *point) {
    const wave_medium *medium = row->sweep->medium;
    const void *array =
        (half == WAVE_E ? medium->respond : medium->inverse_mu)[point->component % WAVE_ON_H];
    return array ? medium_row(array, row)[point->column] : 1;
}

void emit_row(const grid_row *row, int half) {
    const wave_sweep *sweep = row->sweep;
    if (!sweep->signals) return;
    EACH_POINT(point, row, sweep->emitters, half) {
        real *field = field_of(row, half, point);
        double signal = sweep->signals[row->step * sweep->emitters->count + point->index];
        *field = vflush(vsplat(
            scalar_fma(response_of(row, half, point), (real)(signal * sweep->gain), *field)))[0];
    }
}

void sample_row(const grid_row *row, int half) {
    const wave_sweep *sweep = row->sweep;
    if (!sweep->samples) return;
    EACH_POINT(point, row, sweep->listeners, half) {
        sweep->samples[row->step * sweep->listeners->count + point->index] =
            *field_of(row, half, point) / sweep->gain;
    }
}

void hold_resistors(grid_row row, wave_span rows) {
    const wave_resistors *resistors = &row.sweep->resistors;
    if (!has_points(resistors->points, &row, rows.from, rows.to)) return;
    for (row.j = rows.from; row.j < rows.to; row.j++) {
        EACH_POINT(point, &row, resistors->points, WAVE_E) {
            resistors->old[point->index] = *field_of(&row, WAVE_E, point);
        }
    }
}

static void load_resistors(const grid_row *row) {
    const wave_resistors *resistors = &row->sweep->resistors;
    EACH_POINT(point, row, resistors->points, WAVE_E) {
        real *e = field_of(row, WAVE_E, point);
        real loss = response_of(row, WAVE_E, point) * (real)resistors->losses[point->index];
        *e = vflush(
            vsplat(scalar_fma(-loss, (real)resistors->old[point->index], *e) / (1 + loss)))[0];
    }
}

static void correlate_poles(const grid_row *row, const real *old, int c) {
    const wave_sweep *sweep = row->sweep;
    const real *e = field_row(row, WAVE_E, c);
    const char *frame = frame_row(row, &sweep->forward, 0, WAVE_E, c);
    old += c * sweep->grid->pitch;
    for (int pole = 0; pole < sweep->grid->poles; pole++) {
        real *sums = row_in(sweep->sums->arrays[WAVE_BY_POLE + pole][c], row);
        real *memory = row_in(sweep->sums->memories[WAVE_BY_POLE + pole][c], row);
        vec rate = vsplat((real)sweep->medium->relaxation[pole]);
        EACH_VECTOR(k, row) {
            vec change = unit_pole(memory + k, rate, vload(e + k) + vload(old + k));
            vstore(sums + k,
                   vfma(load_frame(frame, k, sweep->forward.bf16), change, vload(sums + k)));
        }
    }
}

/* For `count` components from `first` on, which share their terms. */
INLINE void correlate(const grid_row *row, const real *old, int first, int count) {
    real *changes = row_in(row->sweep->sums->arrays[WAVE_BY_EPS][first], row);
    real *sums = row_in(row->sweep->sums->arrays[WAVE_BY_SIGMA][first], row);
    const real *fields[3], *olds[3];
    const char *frames[3];
    bool bf16 = row->sweep->forward.bf16;
    UNROLL(c, count) {
        fields[c] = field_row(row, WAVE_E, first + c);
        olds[c] = old + (first + c) * row->sweep->grid->pitch;
        frames[c] = frame_row(row, &row->sweep->forward, 0, WAVE_E, first + c);
    }
    /* Frames come from memory, in stretches too short for the CPU to fetch them ahead. */
    const int64_t size = bf16 ? 2 : (int64_t)sizeof(real), ahead = 2 * row->sweep->grid->pitch;
    EACH_VECTOR(k, row) {
        UNROLL(c, count) __builtin_prefetch(frames[c] + (k + ahead) * size, 0, 2);
        vec change = vload(changes + k), sum = vload(sums + k);
        UNROLL(c, count) {
            vec kept = load_frame(frames[c], k, bf16);
            change = vfma(kept, vload(fields[c] + k) - vload(olds[c] + k), change);
            sum = vfma(kept, vload(fields[c] + k) + vload(olds[c] + k), sum);
        }
        vstore(changes + k, change);
        vstore(sums + k, sum);
    }
}

/* A recording's row, for each component. */
typedef struct recorder {
    filter across[3][2]; /* [component][axis] */
    vec weight;
    real *fields[3], *memories[3][3];
    char *frames[3];
    void *const *along[3];
    bool in_layer[2], writes, bf16;
} recorder;

INLINE void record_vector(const recorder *in, int count, int64_t k, bool along, int64_t slab_k) {
    vec e[3];
    UNROLL(c, count) e[c] = vload(in->fields[c] + k);
    UNROLL(axis, 3) {
        if (!(axis == 2 ? along : in->in_layer[axis])) continue;
        UNROLL(c, count) {
            filter terms = axis == 2 ? load_filter(in->along[c], WAVE_INVERSE_GAIN, 2, k)
                                     : in->across[c][axis];
            real *memory = in->memories[c][axis] + (axis == 2 ? slab_k : k);
            vec held = vload(memory);
            e[c] = (e[c] - held) * terms.gain;
            vstore(memory, remember(terms, e[c], held));
        }
    }
    if (!in->writes) return;
    UNROLL(c, count) store_frame(in->frames[c], k, vflush(e[c] * in->weight), in->bf16);
}

/* Of `count` components from `first` on. */
INLINE void record(const grid_row *row, const wave_frames *frames, int half, int first, int count) {
    const wave_sweep *sweep = row->sweep;
    const wave_grid *grid = sweep->grid;
    bool stretched = frames == &sweep->recording;
    recorder in; /* zeroing it would take as long as a short row */
    in.weight = vsplat((real)sweep->weight);
    in.writes = frames->data, in.bf16 = frames->bf16;
    UNROLL(c, count) {
        in.fields[c] = field_row(row, half, first + c);
        in.frames[c] = in.writes ? frame_row(row, frames, 0, half, first + c) : NULL;
        in.along[c] = sweep->medium->filters[2][wave_is_between(half, first + (int)c, 2)];
    }
    UNROLL(axis, 3) {
        int64_t index = axis ? row->j : row->i;
        bool is_used = stretched && (axis == 2 || wave_in_layer(&grid->axes[axis], index));
        if (axis < 2) in.in_layer[axis] = is_used;
        real *slabs = (real *)sweep->state + wave_slab_offset(grid, (int)axis, row->i, row->j, 0);
        UNROLL(c, count) {
            in.memories[c][axis] =
                is_used ? slabs + grid->inverse_memory[half][first + c][axis] : NULL;
            if (axis == 2) continue;
            bool between = wave_is_between(half, first + (int)c, (int)axis);
            in.across[c][axis] = is_used ? load_filter(sweep->medium->filters[axis][between],
                                                       WAVE_INVERSE_GAIN, (int)axis, index)
                                         : (filter){vzero(), vzero(), vzero()};
        }
    }
    wave_span inner = stretched ? inner_columns(grid) : (wave_span){0, grid->pitch};
    int64_t k = row->from, to = row->to, gap = grid->axes[2].gap;
    int64_t layer_end = isobit_min(inner.from, to), inner_end = isobit_min(inner.to, to);
    for (int64_t skipped = 0; k < to; skipped = gap, layer_end = to) {
        for (; stretched && k < layer_end; k += LANES)
            record_vector(&in, count, k, true, k - skipped);
        if (!in.writes && !in.in_layer[0] && !in.in_layer[1]) k = isobit_max(k, inner_end);
        for (; k < inner_end; k += LANES) record_vector(&in, count, k, false, 0);
    }
}

/* Rows in 2-D are short, so TM's E has a copy with all of this worked out. */
INLINE void record_frames(const grid_row *row, const wave_frames *frames, int half) {
    if (half == WAVE_H && !frames->magnetic) return;
    if (row->sweep->grid->mode == WAVE_3D)
        record(row, frames, half, 0, 3);
    else if (row->sweep->grid->mode == WAVE_TM && half == WAVE_E)
        record(row, frames, WAVE_E, 0, 1);
    else
        WAVE_EACH_COMPONENT(row->sweep->grid, half, c) record(row, frames, half, c, 1);
}

void record_row(const grid_row *row, int half) {
    const wave_sweep *sweep = row->sweep;
    KEEP_ROLLED for (int stretched = !sweep->plain.data; stretched <= sweep->unstretches;
                     stretched++)
        record_frames(row, stretched ? &sweep->recording : &sweep->plain, half);
}

void finish_row(const grid_row *row, const real *old) {
    const wave_sweep *sweep = row->sweep;
    const wave_grid *grid = sweep->grid;
    if (sweep->changes) WAVE_EACH_COMPONENT(grid, WAVE_E, c) scatter(row, c);
    if (has_points(sweep->emitters, row, row->j, row->j + 1)) emit_row(row, WAVE_E);
    if (sweep->resistors.points) load_resistors(row);
    if (has_points(sweep->listeners, row, row->j, row->j + 1)) sample_row(row, WAVE_E);
    if (sweep->plain.data || sweep->unstretches) record_row(row, WAVE_E);
    if (!sweep->sums || !sweep->forward.data) return;
    if (grid->mode == WAVE_TM)
        correlate(row, old, 0, 1);
    else if (grid->mode == WAVE_3D && grid->sets == 1)
        correlate(row, old, 0, 3);
    else
        WAVE_EACH_COMPONENT(grid, WAVE_E, c) correlate(row, old, c, 1);
    if (sweep->sums->arrays[WAVE_BY_POLE][2])
        WAVE_EACH_COMPONENT(grid, WAVE_E, c) correlate_poles(row, old, c);
}
