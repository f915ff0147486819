/* The curl updates of a box. One body serves both halves of a step in 2-D and 3-D; its constant
 * arguments strip it down to what a row needs. */
#include "backends/simd/wave/rows.h"

/* What a body is compiled for. */
typedef struct form {
    int first_axis, half;
    bool wide;    /* a stencil past order 2 */
    bool general; /* the row may lie in a layer, or have a permeability or a set for each component */
} form;

/* A row's arrays, held in locals so that no store can alias them. */
typedef struct operands {
    real *updated[3], *old[3], *memories[3][3];
    const real *curled[3], *retain[3], *respond[3], *inverse_mu[3];
    int64_t strides[3], radius;
    vec courant[3];
    bool in_layer[2];
    filter across[2];
    void *along[WAVE_FILTER_TERMS];
    real ratios[WAVE_MAX_RADIUS];
} operands;

#define EACH_TERM(f, c, axis)                                                                      \
    UNROLL(c, 3) UNROLL(axis, 3) if (wave_has_term((f).first_axis, (f).half, (int)(c), (int)(axis)))

INLINE vec pair(form f, const operands *in, int64_t c, int64_t axis, int64_t k, int64_t m) {
    int64_t stride = axis == 2 ? 1 : in->strides[axis];
    const real *ahead = in->curled[3 - c - axis] + k + (f.half == WAVE_H ? stride : 0);
    return vload(ahead + m * stride) - vload(ahead - (m + 1) * stride);
}

INLINE vec filtered(filter terms, vec x, real *memory) {
    vec held = vload(memory);
    vstore(memory, remember(terms, x, held));
    return vfma(terms.gain, x, held);
}

/* `slab_k` is the column in the last axis's slabs, or negative outside its layers. */
INLINE void update_vector(form f, const operands *in, int64_t k, bool along, int64_t slab_k) {
    vec d[3][3];
    EACH_TERM(f, c, axis) d[c][axis] = pair(f, in, c, axis, k, 0);
    KEEP_ROLLED for (int64_t m = 1, radius = f.wide ? in->radius : 1; m < radius; m++) {
        vec ratio = vsplat(in->ratios[m]);
        EACH_TERM(f, c, axis) d[c][axis] = vfma(ratio, pair(f, in, c, axis, k, m), d[c][axis]);
    }
    UNROLL(layer, 3) {
        if (layer < f.first_axis || !(layer == 2 ? along : f.general && in->in_layer[layer])) continue;
        filter terms = layer == 2 ? load_filter(in->along, WAVE_GAIN, 2, k) : in->across[layer];
        UNROLL(c, 3) {
            if (wave_has_term(f.first_axis, f.half, (int)c, (int)layer))
                d[c][layer] =
                    filtered(terms, d[c][layer], in->memories[c][layer] + (layer == 2 ? slab_k : k));
        }
    }
    vec retain = vzero(), respond = vzero();
    UNROLL(c, 3) {
        if (!wave_has_component(f.first_axis, f.half, (int)c)) continue;
        int64_t a = (c + 1) % 3, b = (c + 2) % 3;
        vec field = vload(in->updated[c] + k);
        if (f.half == WAVE_E) {
            if (c == 0 || f.general) {
                retain = vload(in->retain[c] + k);
                respond = vload(in->respond[c] + k);
            }
            if (in->old[0]) vstore(in->old[c] + k, field);
            vec curl = vfms(in->courant[b], d[c][b], in->courant[a] * d[c][a]);
            field = vflush(vfma(respond, curl, retain * field));
        } else {
            vec first = in->courant[a], second = in->courant[b];
            if (f.general && in->inverse_mu[2]) {
                vec inverse_mu = vload(in->inverse_mu[c] + k);
                first *= inverse_mu;
                second *= inverse_mu;
            }
            if (a >= f.first_axis) field = vfms(first, d[c][a], field);
            if (b >= f.first_axis) field = vfma(second, d[c][b], field);
        }
        vstore(in->updated[c] + k, field);
    }
}

INLINE void find_operands(form f, const row *it, real *old, operands *in) {
    const wave_grid *grid = it->sweep->grid;
    const wave_medium *medium = it->sweep->medium;
    real *state = it->sweep->state;
    int64_t at = wave_offset(grid, it->i, it->j, 0);
    in->radius = grid->radius;
    UNROLL(m, WAVE_MAX_RADIUS) in->ratios[m] = (real)medium->ratios[m];
    UNROLL(term, WAVE_FILTER_TERMS) in->along[term] = medium->filters[2][f.half == WAVE_H][term];
    UNROLL(c, 3) {
        in->strides[c] = grid->axes[c].stride;
        in->courant[c] = vsplat((real)medium->courant[c]);
        in->updated[c] = state + grid->fields[f.half][c] + at;
        in->curled[c] = state + grid->fields[!f.half][c] + at;
        in->retain[c] = (const real *)medium->retain[c] + at;
        in->respond[c] = (const real *)medium->respond[c] + at;
        in->inverse_mu[c] = medium->inverse_mu[c] ? (const real *)medium->inverse_mu[c] + at : NULL;
        in->old[c] = old ? old + c * grid->pitch : NULL;
    }
    UNROLL(axis, 2) {
        int64_t index = axis ? it->j : it->i;
        in->in_layer[axis] = axis >= f.first_axis && wave_in_layer(&grid->axes[axis], index);
        in->across[axis] = (filter){0};
        if (f.general && in->in_layer[axis])
            in->across[axis] =
                load_filter(medium->filters[axis][f.half == WAVE_H], WAVE_GAIN, (int)axis, index);
    }
    EACH_TERM(f, c, axis) {
        bool used = axis == 2 || in->in_layer[axis];
        in->memories[c][axis] = state + grid->memory[f.half][c][axis] +
                                (used ? wave_slab_offset(grid, (int)axis, it->i, it->j, 0) : 0);
    }
}

INLINE void update_row(form f, const row *it, real *old) {
    operands in;
    find_operands(f, it, old, &in);
    const wave_grid *grid = it->sweep->grid;
    wave_span inner = inner_columns(grid);
    int64_t k = it->from, to = it->to, gap = grid->axes[2].gap;
    int64_t layer_end = isobit_min(inner.from, to), inner_end = isobit_min(inner.to, to);
    KEEP_ROLLED for (int64_t skipped = 0; k < to; skipped = gap, layer_end = to) {
        KEEP_ROLLED for (; k < layer_end; k += LANES) update_vector(f, &in, k, true, k - skipped);
        KEEP_ROLLED for (; k < inner_end; k += LANES) update_vector(f, &in, k, false, 0);
    }
}

typedef void row_fn(const row *it, real *old);

#define DEFINE_ROWS(name, first_axis, wide, general)                                               \
    static void name##_h(const row *it, real *old) {                                               \
        (void)old;                                                                                 \
        update_row((form){first_axis, WAVE_H, wide, general}, it, NULL);                           \
    }                                                                                              \
    static void name##_e(const row *it, real *old) {                                               \
        update_row((form){first_axis, WAVE_E, wide, general}, it, old);                            \
    }

DEFINE_ROWS(solid_plain, 0, false, false)
DEFINE_ROWS(solid_general, 0, false, true)
DEFINE_ROWS(solid_wide, 0, true, true)
DEFINE_ROWS(flat_plain, 1, false, false)
DEFINE_ROWS(flat_general, 1, false, true)
DEFINE_ROWS(flat_wide, 1, true, true)

INLINE bool has_points(const wave_points *set, int64_t index) {
    return set->first[index] != set->first[index + 1];
}

INLINE void run_row(const row *it, int half, real *old) {
    static row_fn *const kernels[2][3][2] = {{{solid_plain_h, solid_plain_e},
                                              {solid_general_h, solid_general_e},
                                              {solid_wide_h, solid_wide_e}},
                                             {{flat_plain_h, flat_plain_e},
                                              {flat_general_h, flat_general_e},
                                              {flat_wide_h, flat_wide_e}}};
    const wave_sweep *sweep = it->sweep;
    const wave_grid *grid = sweep->grid;
    bool general = wave_in_layer(&grid->axes[0], it->i) || wave_in_layer(&grid->axes[1], it->j) ||
                   (half == WAVE_H ? sweep->medium->inverse_mu[2] != NULL : grid->sets > 1);
    kernels[grid->first_axis][grid->radius > 1 ? 2 : general][half](it, old);
    int64_t index = it->i * grid->axes[1].length + it->j;
    if (half == WAVE_E && (old || sweep->duty != WAVE_PLAIN || has_points(sweep->emitters, index) ||
                           has_points(sweep->listeners, index)))
        finish_row(it, old);
}

INLINE bool holds(wave_span span, int64_t index) { return index >= span.from && index < span.to; }

/* The positions of H's rows at which either half has one. */
INLINE wave_span turns(const wave_box *box, int axis, int64_t lag) {
    wave_span h = box->spans[WAVE_H][axis], e = box->spans[WAVE_E][axis];
    return (wave_span){isobit_min(h.from, e.from + lag), isobit_max(h.to, e.to + lag)};
}

static void update_box(const wave_sweep *sweep, const wave_box *box, void *scratch) {
    const wave_grid *grid = sweep->grid;
    real *old = needs_old_rows(sweep) ? scratch : NULL;
    int64_t lag = grid->radius - 1, length = (grid->axes[2].length + LANES - 1) & -LANES;
    wave_span outer = turns(box, 0, lag), inner = turns(box, 1, lag);
    for (int64_t x = outer.from; x < outer.to && grid->first_axis; x++) {
        UNROLL(half, 2) {
            wave_span columns = box->spans[half][1];
            row it = {sweep, box->step, 0, x - half * lag, columns.from * LANES, columns.to * LANES};
            if (holds(box->spans[half][0], it.j) && it.from < it.to) run_row(&it, (int)half, old);
        }
    }
    for (int64_t x = outer.from; x < outer.to && !grid->first_axis; x++) {
        for (int64_t y = inner.from; y < inner.to; y++) {
            UNROLL(half, 2) {
                row it = {sweep, box->step, x - half * lag, y - half * lag, 0, length};
                if (holds(box->spans[half][0], it.i) && holds(box->spans[half][1], it.j))
                    run_row(&it, (int)half, old);
            }
        }
    }
}

const wave_variant VARIANT(isobit_wave_variant) = {LANES, update_box};
