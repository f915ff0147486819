/* What happens to a row of E after its curl, while it is still in L1. */
#include "backends/simd/wave/rows.h"

#define EACH_VECTOR(k, it) for (int64_t k = (it)->from, end = (it)->to; (k) < end; (k) += LANES)

typedef float floats __attribute__((vector_size(4 * LANES)));
typedef uint32_t words __attribute__((vector_size(4 * LANES)));
typedef uint16_t halves __attribute__((vector_size(2 * LANES), aligned(2), may_alias));

INLINE vec load_frame(const char *frame, int64_t k, bool bf16) {
    if (!bf16) return vload((const real *)frame + k);
    words bits = __builtin_convertvector(*(const halves *)(frame + 2 * k), words) << 16;
    return __builtin_convertvector((floats)bits, vec);
}

INLINE void store_frame(char *frame, int64_t k, vec v, bool bf16) {
    if (!bf16) {
        vstore((real *)frame + k, v);
        return;
    }
    words bits = (words) __builtin_convertvector(v, floats);
    *(halves *)(frame + 2 * k) =
        __builtin_convertvector((bits + 0x7FFF + (bits >> 16 & 1)) >> 16, halves);
}

/* One component's row in each array. */
typedef struct line {
    int c;
    int64_t at;
    real *e;
    const real *old, *respond;
    char *frame;
} line;

static void relax(const row *it, const line *in) {
    const wave_grid *grid = it->sweep->grid;
    const wave_medium *medium = it->sweep->medium;
    line own = *in;
    real *first = (real *)it->sweep->state + grid->polarization + own.c * grid->size + own.at;
    int64_t poles = grid->poles, pole_stride = grid->electric * grid->size;
    real rates[WAVE_MAX_POLES];
    for (int pole = 0; pole < poles; pole++) rates[pole] = (real)medium->relaxation[pole];
    EACH_VECTOR(k, it) {
        vec old = vload(own.old + k), released = vzero();
        KEEP_ROLLED for (int pole = 0; pole < poles; pole++) {
            real *held = first + pole * pole_stride + k;
            vec rate = vsplat(rates[pole]);
            vec charge = vload((const real *)medium->strengths[pole][own.c] + own.at + k) * old;
            vec polarization = vload(held) + charge;
            released = vfma(rate, polarization, released);
            vstore(held, vflush(vfms(rate, polarization, polarization) + charge));
        }
        vstore(own.e + k, vflush(vfma(vload(own.respond + k), released, vload(own.e + k))));
    }
}

static void scatter(const row *it, const line *in) {
    line own = *in;
    const real *by_change = (const real *)it->sweep->terms[0][own.c] + own.at;
    const real *by_sum = (const real *)it->sweep->terms[1][own.c] + own.at;
    const char *earlier = own.frame - it->sweep->frame_step;
    EACH_VECTOR(k, it) {
        vec now = load_frame(own.frame, k, false), before = load_frame(earlier, k, false);
        vec drive = vfma(vload(by_change + k), now - before, vload(by_sum + k) * (now + before));
        vstore(own.e + k, vflush(vfma(vload(own.respond + k), drive, vload(own.e + k))));
    }
}

INLINE void correlate(const row *it, line own, bool bf16) {
    real *change = (real *)it->sweep->terms[0][own.c] + own.at;
    real *sum = (real *)it->sweep->terms[1][own.c] + own.at;
    EACH_VECTOR(k, it) {
        vec kept = load_frame(own.frame, k, bf16), e = vload(own.e + k), old = vload(own.old + k);
        vstore(change + k, vfma(kept, e - old, vload(change + k)));
        vstore(sum + k, vfma(kept, e + old, vload(sum + k)));
    }
}

/* Columns `from` to `to`, through the inverse filters of the axes whose bits are set. */
INLINE void record_span(const row *it, line own, int64_t from, int64_t to, unsigned axes) {
    const wave_sweep *sweep = it->sweep;
    const wave_grid *grid = sweep->grid;
    bool bf16 = sweep->bf16;
    if (from >= to || (!axes && !own.frame)) return;
    vec weight = vsplat((real)sweep->weight);
    real *memories[3] = {0};
    filter across[2] = {0};
    UNROLL(axis, 3) {
        if (!(axes >> axis & 1)) continue;
        memories[axis] = (real *)sweep->state + grid->inverse_memory[own.c][axis] +
                         wave_slab_offset(grid, (int)axis, it->i, it->j, from);
        if (axis < 2)
            across[axis] = load_filter(sweep->medium->filters[axis][axis == own.c],
                                       WAVE_INVERSE_GAIN, (int)axis, axis ? it->j : it->i);
    }
    for (int64_t k = from; k < to; k += LANES) {
        vec e = vload(own.e + k);
        UNROLL(axis, 3) {
            if (!(axes >> axis & 1)) continue;
            filter terms = axis < 2 ? across[axis]
                                    : load_filter(sweep->medium->filters[2][own.c == 2],
                                                  WAVE_INVERSE_GAIN, 2, k);
            vec memory = vload(memories[axis] + k - from);
            e = (e - memory) * terms.gain;
            vstore(memories[axis] + k - from, remember(terms, e, memory));
        }
        if (own.frame) store_frame(own.frame, k, vflush(e * weight), bf16);
    }
}

static void record_layer(const row *it, const line *in, int64_t from, int64_t to, unsigned axes) {
    record_span(it, *in, from, to, axes);
}

static void record(const row *it, const line *in) {
    const wave_grid *grid = it->sweep->grid;
    wave_span inner = {it->from, it->to};
    unsigned axes = 0;
    if (it->sweep->unstretch) {
        inner = inner_columns(grid);
        axes = wave_in_layer(&grid->axes[0], it->i) | wave_in_layer(&grid->axes[1], it->j) << 1;
        record_layer(it, in, it->from, isobit_min(inner.from, it->to), axes | 4);
        record_layer(it, in, isobit_max(inner.to, it->from), it->to, axes | 4);
        inner = (wave_span){isobit_max(inner.from, it->from), isobit_min(inner.to, it->to)};
    }
    if (axes)
        record_layer(it, in, inner.from, inner.to, axes);
    else
        record_span(it, *in, inner.from, inner.to, 0);
}

INLINE bool lies_on(const wave_point *point, const row *it, int c) {
    return point->component == c && point->column >= it->from && point->column < it->to;
}

static void visit_points(const row *it, const line *in) {
    const wave_sweep *sweep = it->sweep;
    const wave_points *set = sweep->emitters;
    int64_t index = it->i * sweep->grid->axes[1].length + it->j;
    for (int32_t n = set->first[index]; n < set->first[index + 1]; n++) {
        const wave_point *point = &set->points[n];
        if (!lies_on(point, it, in->c)) continue;
        double signal = sweep->signals[it->step * set->count + point->index];
        real e = scalar_fma(in->respond[point->column], (real)(signal * sweep->gain),
                            in->e[point->column]);
        in->e[point->column] = vflush(vsplat(e))[0];
    }
    set = sweep->listeners;
    for (int32_t n = set->first[index]; sweep->samples && n < set->first[index + 1]; n++) {
        const wave_point *point = &set->points[n];
        if (lies_on(point, it, in->c))
            sweep->samples[it->step * set->count + point->index] =
                in->e[point->column] / sweep->gain;
    }
}

void finish_row(const row *it, const real *old) {
    const wave_sweep *sweep = it->sweep;
    const wave_grid *grid = sweep->grid;
    int64_t at = wave_offset(grid, it->i, it->j, 0), bytes = sweep->bf16 ? 2 : sizeof(real);
    for (int c = 0; c < grid->electric; c++) {
        line in = {c,
                   at,
                   (real *)sweep->state + grid->fields[WAVE_E][c] + at,
                   old + c * grid->pitch,
                   (const real *)sweep->medium->respond[c] + at,
                   NULL};
        if (sweep->frames)
            in.frame = sweep->frames + it->step * sweep->frame_step + (c * grid->size + at) * bytes;
        if (grid->poles) relax(it, &in);
        if (sweep->duty == WAVE_SCATTER && in.frame) scatter(it, &in);
        visit_points(it, &in);
        if (sweep->duty == WAVE_RECORD) record(it, &in);
        if (sweep->duty != WAVE_CORRELATE || !in.frame) continue;
        if (sweep->bf16)
            correlate(it, in, true);
        else
            correlate(it, in, false);
    }
}
