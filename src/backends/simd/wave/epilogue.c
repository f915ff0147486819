/* What happens to a row of E after its curl, while it is still in L1. */
#include "backends/simd/wave/rows.h"
#include "numerics/vector/half.h"

#define EACH_VECTOR(k, row) for (int64_t k = (row)->from, end = (row)->to; (k) < end; (k) += LANES)

INLINE vec load_frame(const char *frame, int64_t k, bool bf16) {
    return bf16 ? vload_bf16(frame + 2 * k) : vload((const real *)frame + k);
}

INLINE void store_frame(char *frame, int64_t k, vec v, bool bf16) {
    if (bf16)
        vstore_bf16(frame + 2 * k, v);
    else
        vstore((real *)frame + k, v);
}

/* A component's row in the state or a whole array. */
INLINE real *e_row(const grid_row *row, int64_t at, int64_t c) {
    return (real *)row->sweep->state + row->sweep->grid->fields[WAVE_E][c] + at;
}

INLINE real *row_in(void *array, int64_t at) { return (real *)array + at; }

INLINE char *frame_row(const grid_row *row, int64_t at, int64_t c) {
    const wave_sweep *sweep = row->sweep;
    int64_t bytes = sweep->bf16 ? 2 : sizeof(real);
    return sweep->frames + row->step * sweep->frame_step + (c * sweep->grid->size + at) * bytes;
}

static void scatter(const grid_row *row, int64_t at, int c) {
    const wave_sweep *sweep = row->sweep;
    real *e = e_row(row, at, c), *respond = row_in(sweep->medium->respond[c], at);
    const real *by_change = row_in(sweep->terms[0][c], at),
               *by_sum = row_in(sweep->terms[1][c], at);
    const char *frame = frame_row(row, at, c), *earlier = frame - sweep->frame_step;
    EACH_VECTOR(k, row) {
        vec now = load_frame(frame, k, false), before = load_frame(earlier, k, false);
        vec drive = vfma(vload(by_change + k), now - before, vload(by_sum + k) * (now + before));
        vstore(e + k, vflush(vfma(vload(respond + k), drive, vload(e + k))));
    }
}

static void visit_points(const grid_row *row, int64_t at) {
    int64_t index = row->i * row->sweep->grid->axes[1].length + row->j;
    const wave_sweep *sweep = row->sweep;
    const wave_points *set = sweep->emitters;
    for (int32_t n = set->first[index]; n < set->first[index + 1]; n++) {
        wave_point point = set->points[n];
        if (point.column < row->from || point.column >= row->to) continue;
        real *e = e_row(row, at, point.component) + point.column;
        real respond = row_in(sweep->medium->respond[point.component], at)[point.column];
        double signal = sweep->signals[row->step * set->count + point.index];
        *e = vflush(vsplat(scalar_fma(respond, (real)(signal * sweep->gain), *e)))[0];
    }
    set = sweep->listeners;
    for (int32_t n = set->first[index]; sweep->samples && n < set->first[index + 1]; n++) {
        wave_point point = set->points[n];
        if (point.column >= row->from && point.column < row->to)
            sweep->samples[row->step * set->count + point.index] =
                e_row(row, at, point.component)[point.column] / sweep->gain;
    }
}

/* For `count` components from `first` on, which share their terms. */
INLINE void correlate(const grid_row *row, int64_t at, const real *old, int first, int count) {
    real *changes = row_in(row->sweep->terms[0][first], at);
    real *sums = row_in(row->sweep->terms[1][first], at);
    const real *fields[3], *olds[3];
    const char *frames[3];
    bool bf16 = row->sweep->bf16;
    UNROLL(c, count) {
        fields[c] = e_row(row, at, first + c);
        olds[c] = old + (first + c) * row->sweep->grid->pitch;
        frames[c] = frame_row(row, at, first + c);
    }
    EACH_VECTOR(k, row) {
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
    filter across[2][2]; /* [axis][between nodes] */
    vec weight;
    real *fields[3], *memories[3][3];
    char *frames[3];
    void *const (*along)[WAVE_FILTER_TERMS];
    bool in_layer[2], writes, bf16;
} recorder;

INLINE void record_vector(const recorder *in, int count, int64_t k, bool along, int64_t slab_k) {
    vec e[3];
    UNROLL(c, count) e[c] = vload(in->fields[c] + k);
    UNROLL(axis, 3) {
        if (!(axis == 2 ? along : in->in_layer[axis])) continue;
        UNROLL(c, count) {
            filter terms = axis == 2 ? load_filter(in->along[c == 2], WAVE_INVERSE_GAIN, 2, k)
                                     : in->across[axis][axis == c];
            real *memory = in->memories[c][axis] + (axis == 2 ? slab_k : k);
            vec held = vload(memory);
            e[c] = (e[c] - held) * terms.gain;
            vstore(memory, remember(terms, e[c], held));
        }
    }
    if (!in->writes) return;
    UNROLL(c, count) store_frame(in->frames[c], k, vflush(e[c] * in->weight), in->bf16);
}

INLINE void record(const grid_row *row, int64_t at, int count) {
    const wave_sweep *sweep = row->sweep;
    const wave_grid *grid = sweep->grid;
    bool stretched = sweep->unstretch;
    recorder in = {.along = sweep->medium->filters[2],
                   .weight = vsplat((real)sweep->weight),
                   .writes = sweep->frames,
                   .bf16 = sweep->bf16};
    UNROLL(c, count) {
        in.fields[c] = e_row(row, at, c);
        if (in.writes) in.frames[c] = frame_row(row, at, c);
    }
    UNROLL(axis, 3) {
        int64_t index = axis ? row->j : row->i;
        if (!stretched || (axis < 2 && !wave_in_layer(&grid->axes[axis], index))) continue;
        real *slabs = (real *)sweep->state + wave_slab_offset(grid, (int)axis, row->i, row->j, 0);
        UNROLL(c, count) in.memories[c][axis] = slabs + grid->inverse_memory[c][axis];
        if (axis == 2) continue;
        in.in_layer[axis] = true;
        UNROLL(between, 2) {
            in.across[axis][between] = load_filter(sweep->medium->filters[axis][between],
                                                   WAVE_INVERSE_GAIN, (int)axis, index);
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

void finish_row(const grid_row *row, const real *old) {
    const wave_sweep *sweep = row->sweep;
    const wave_grid *grid = sweep->grid;
    int64_t at = wave_offset(grid, row->i, row->j, 0);
    for (int c = 0; sweep->mode == WAVE_SCATTER && c < grid->electric; c++) scatter(row, at, c);
    visit_points(row, at);
    if (sweep->mode == WAVE_RECORD && grid->electric == 3) record(row, at, 3);
    if (sweep->mode == WAVE_RECORD && grid->electric == 1) record(row, at, 1);
    if (sweep->mode != WAVE_CORRELATE) return;
    if (grid->sets < grid->electric)
        correlate(row, at, old, 0, 3);
    else
        for (int c = 0; c < grid->sets; c++) correlate(row, at, old, c, 1);
}
