/* The curl updates of a tile. One body serves 2-D and 3-D, and its constant `form` strips it down
 * to what some rows need. At order 2 it does both halves of a step at once, and E takes the new H
 * from registers. */
#include "backends/simd/kernels.h"
#include "backends/simd/wave/rows.h"

/* Under a sanitizer, one rolled copy of the body serves every form: eight take a minute to compile.
 */
#ifdef __has_feature
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define SPECIALIZED static __attribute__((noinline))
#undef FULL_UNROLL
#define FULL_UNROLL
#endif
#endif
#ifndef SPECIALIZED
#define SPECIALIZED INLINE
#endif

enum { FUSED = 2 }; /* after WAVE_H and WAVE_E */

typedef struct form {
    int first_axis;
    int halves;   /* WAVE_H or WAVE_E at any order, or FUSED */
    bool general; /* the rows may lie in a layer, or have a permeability or a set for each component
                   */
} form;

/* What a run of rows works on, in locals, so that no store can alias it. Pointers are to column 0
 * of the current row. */
typedef struct operands {
    real *fields[2][3], *memories[2][3][3], *old[3];
    const real *retain[3], *respond[3], *inverse_mu[3];
    void *along[2][WAVE_FILTER_TERMS];
    filter across[2][2]; /* [half][axis] */
    vec courant[3];
    real ratios[WAVE_MAX_RADIUS];
    int64_t strides[3], radius;
    bool in_layer[2], magnetic, keeps_old;
} operands;

#define EACH_COMPONENT(f, half, c)                                                                 \
    UNROLL(c, 3)                                                                                   \
        if (wave_has_component((f).first_axis, half, (int)(c)))
#define EACH_TERM(f, half, c, axis)                                                                \
    UNROLL(c, 3)                                                                                   \
        UNROLL(axis, 3)                                                                            \
            if (wave_has_term((f).first_axis, half, (int)(c), (int)(axis)))

/* The other half's component whose difference along an axis enters c, `cells` on along that axis.
 */
INLINE vec neighbour(const operands *in, int half, int64_t c, int64_t axis, int64_t k,
                     int64_t cells) {
    return vload(in->fields[!half][3 - c - axis] + k + cells * (axis == 2 ? 1 : in->strides[axis]));
}

INLINE vec pair(const operands *in, int half, int64_t c, int64_t axis, int64_t k, int64_t m) {
    return neighbour(in, half, c, axis, k, m + (half == WAVE_H)) -
           neighbour(in, half, c, axis, k, -m - (half == WAVE_E));
}

/* `slab_k` is the column in the last axis's slabs, if the vector is `along` one of its layers. */
INLINE void stretch(form f, const operands *in, int half, vec d[3][3], int64_t k, bool along,
                    int64_t slab_k) {
    UNROLL(axis, 3) {
        if (axis < f.first_axis || !(axis == 2 ? along : f.general && in->in_layer[axis])) continue;
        filter terms =
            axis == 2 ? load_filter(in->along[half], WAVE_GAIN, 2, k) : in->across[half][axis];
        UNROLL(c, 3) {
            if (!wave_has_term(f.first_axis, half, (int)c, (int)axis)) continue;
            real *memory = in->memories[half][c][axis] + (axis == 2 ? slab_k : k);
            vec held = vload(memory);
            vstore(memory, remember(terms, d[c][axis], held));
            d[c][axis] = vfma(terms.gain, d[c][axis], held);
        }
    }
}

INLINE void advance_h(form f, const operands *in, vec d[3][3], int64_t k, vec h[3]) {
    EACH_COMPONENT(f, WAVE_H, c) {
        int64_t a = (c + 1) % 3, b = (c + 2) % 3;
        vec first = in->courant[a], second = in->courant[b];
        if (f.general && in->magnetic) {
            first *= vload(in->inverse_mu[c] + k);
            second *= vload(in->inverse_mu[c] + k);
        }
        h[c] = vload(in->fields[WAVE_H][c] + k);
        if (a >= f.first_axis) h[c] = vfms(first, d[c][a], h[c]);
        if (b >= f.first_axis) h[c] = vfma(second, d[c][b], h[c]);
        vstore(in->fields[WAVE_H][c] + k, h[c]);
    }
}

INLINE void advance_e(form f, const operands *in, vec d[3][3], int64_t k, const vec e[3]) {
    vec retain = vzero(), respond = vzero();
    EACH_COMPONENT(f, WAVE_E, c) {
        int64_t a = (c + 1) % 3, b = (c + 2) % 3;
        if (c == 0 || f.general) {
            retain = vload(in->retain[c] + k);
            respond = vload(in->respond[c] + k);
        }
        vec curl = vfms(in->courant[b], d[c][b], in->courant[a] * d[c][a]);
        vstore(in->fields[WAVE_E][c] + k, vflush(vfma(respond, curl, retain * e[c])));
    }
    if (!in->keeps_old) return;
    EACH_COMPONENT(f, WAVE_E, c) vstore(in->old[c] + k, e[c]);
}

/* `h` carries the new H from one vector to the next. */
INLINE void update_vector(form f, const operands *in, int64_t k, bool along, int64_t slab_k,
                          vec h[3]) {
    vec d[3][3], e[3] = {0}, before[3] = {h[0], h[1], h[2]};
    int half = f.halves == FUSED ? WAVE_H : f.halves;
    EACH_COMPONENT(f, WAVE_E, c) e[c] = vload(in->fields[WAVE_E][c] + k);
    EACH_TERM(f, half, c, axis) d[c][axis] = pair(in, half, c, axis, k, 0);
    KEEP_ROLLED for (int64_t m = 1, radius = f.halves == FUSED ? 1 : in->radius; m < radius; m++) {
        vec ratio = vsplat(in->ratios[m]);
        EACH_TERM(f, half, c, axis) {
            d[c][axis] = vfma(ratio, pair(in, half, c, axis, k, m), d[c][axis]);
        }
    }
    stretch(f, in, half, d, k, along, slab_k);
    if (half == WAVE_H) advance_h(f, in, d, k, h);
    if (f.halves == FUSED) {
        EACH_TERM(f, WAVE_E, c, axis) {
            vec here = h[3 - c - axis];
            d[c][axis] = here - (axis == 2 ? vbehind(before[3 - c - axis], here)
                                           : neighbour(in, WAVE_E, c, axis, k, -1));
        }
        stretch(f, in, WAVE_E, d, k, along, slab_k);
    }
    if (f.halves != WAVE_H) advance_e(f, in, d, k, e);
}

INLINE void find_constants(const wave_sweep *sweep, int64_t i, real *old, operands *in) {
    const wave_grid *grid = sweep->grid;
    const wave_medium *medium = sweep->medium;
    in->radius = grid->radius;
    in->magnetic = medium->inverse_mu[2];
    in->keeps_old = needs_old_rows(sweep);
    in->in_layer[0] = wave_in_layer(&grid->axes[0], i);
    UNROLL(m, WAVE_MAX_RADIUS) in->ratios[m] = (real)medium->ratios[m];
    UNROLL(c, 3) {
        in->strides[c] = grid->axes[c].stride;
        in->courant[c] = vsplat((real)medium->courant[c]);
        in->old[c] = old + c * grid->pitch;
    }
    UNROLL(half, 2) {
        UNROLL(term, WAVE_FILTER_TERMS) in->along[half][term] = medium->filters[2][!half][term];
    }
}

INLINE void find_row(form f, const grid_row *row, operands *in) {
    const wave_grid *grid = row->sweep->grid;
    const wave_medium *medium = row->sweep->medium;
    real *state = row->sweep->state;
    int64_t at = wave_offset(grid, row->i, row->j, 0);
    in->in_layer[1] = wave_in_layer(&grid->axes[1], row->j);
    UNROLL(c, 3) {
        in->retain[c] = (const real *)medium->retain[c] + at;
        in->respond[c] = (const real *)medium->respond[c] + at;
        in->inverse_mu[c] =
            in->magnetic && c >= f.first_axis ? (const real *)medium->inverse_mu[c] + at : NULL;
    }
    UNROLL(half, 2) {
        UNROLL(c, 3) in->fields[half][c] = state + grid->fields[half][c] + at;
        UNROLL(axis, 3) {
            if (axis < (f.general ? f.first_axis : 2)) continue;
            bool used = axis == 2 || in->in_layer[axis];
            real *slabs = state + (used ? wave_slab_offset(grid, (int)axis, row->i, row->j, 0) : 0);
            UNROLL(c, 3) in->memories[half][c][axis] = slabs + grid->memory[half][c][axis];
            if (axis < 2)
                in->across[half][axis] = load_filter(medium->filters[axis][!half], WAVE_GAIN,
                                                     (int)axis, axis ? row->j : row->i);
        }
    }
}

INLINE bool has_points(const wave_points *set, int64_t index) {
    return set->first[index] != set->first[index + 1];
}

/* Rows `it.j` up to `end`. */
SPECIALIZED void update_rows(form f, grid_row row, int64_t end, real *old) {
    const wave_sweep *sweep = row.sweep;
    const wave_grid *grid = sweep->grid;
    operands in;
    find_constants(sweep, row.i, old, &in);
    wave_span inner = inner_columns(grid);
    int64_t low_end = isobit_min(inner.from, row.to), inner_end = isobit_min(inner.to, row.to);
    int64_t gap = grid->axes[2].gap;
    bool always_finish = in.keeps_old || sweep->mode != WAVE_PROPAGATE;
    for (; row.j < end; row.j++) {
        find_row(f, &row, &in);
        vec h[3] = {0};
        if (f.halves == FUSED) {
            EACH_COMPONENT(f, WAVE_H, c) h[c] = vsplat(in.fields[WAVE_H][c][row.from - 1]);
        }
        int64_t k = row.from, layer_end = low_end;
        KEEP_ROLLED for (int64_t skipped = 0; k < row.to; skipped = gap, layer_end = row.to) {
            KEEP_ROLLED for (; k < layer_end; k += LANES)
                update_vector(f, &in, k, true, k - skipped, h);
            KEEP_ROLLED for (; k < inner_end; k += LANES) update_vector(f, &in, k, false, 0, h);
        }
        int64_t index = row.i * grid->axes[1].length + row.j;
        if (f.halves != WAVE_H && (always_finish || has_points(sweep->emitters, index) ||
                                   has_points(sweep->listeners, index)))
            finish_row(&(grid_row){sweep, row.step, row.i, row.j, row.from, row.to}, old);
    }
}

typedef void rows_fn(const grid_row *first, int64_t end, real *old);

#define DEFINE_ROWS(name, ...)                                                                     \
    static void name(const grid_row *first, int64_t end, real *old) {                              \
        update_rows((form){__VA_ARGS__}, *first, end, old);                                        \
    }

DEFINE_ROWS(rows_3d_h, 0, WAVE_H, true)
DEFINE_ROWS(rows_3d_e, 0, WAVE_E, true)
DEFINE_ROWS(rows_3d_fused, 0, FUSED, true)
DEFINE_ROWS(rows_3d_interior, 0, FUSED, false)
DEFINE_ROWS(rows_2d_h, 1, WAVE_H, true)
DEFINE_ROWS(rows_2d_e, 1, WAVE_E, true)
DEFINE_ROWS(rows_2d_fused, 1, FUSED, true)
DEFINE_ROWS(rows_2d_interior, 1, FUSED, false)

static void run_rows(grid_row first, wave_span rows, int halves, real *old) {
    static rows_fn *const kernels[2][3] = {{rows_3d_h, rows_3d_e, rows_3d_fused},
                                           {rows_2d_h, rows_2d_e, rows_2d_fused}};
    const wave_grid *grid = first.sweep->grid;
    const wave_axis *axis = &grid->axes[1];
    int64_t cuts[4] = {rows.from, rows.to, rows.to, rows.to};
    if (rows.from >= rows.to || first.from >= first.to) return;
    if (halves == FUSED && !wave_in_layer(&grid->axes[0], first.i) && grid->sets == 1 &&
        !first.sweep->medium->inverse_mu[2]) {
        cuts[1] = isobit_clamp(axis->before, rows.from, rows.to);
        cuts[2] = isobit_clamp(axis->before + axis->model, rows.from, rows.to);
    }
    rows_fn *interior = grid->first_axis ? rows_2d_interior : rows_3d_interior;
    for (int part = 0; part < 3; part++) {
        first.j = cuts[part];
        if (first.j < cuts[part + 1])
            (part == 1 ? interior : kernels[grid->first_axis][halves])(&first, cuts[part + 1], old);
    }
}

/* At order 2, E's rows differ from H's only where an edge rises with time, and are then one on. */
static void update_plane(const grid_row firsts[2], const wave_span rows[2], real *old) {
    wave_span h = rows[WAVE_H], e = rows[WAVE_E], both = {e.from, h.to};
    if (firsts[WAVE_H].sweep->grid->radius > 1 || h.from >= h.to || e.from >= e.to ||
        both.from >= both.to) {
        run_rows(firsts[WAVE_H], h, WAVE_H, old);
        run_rows(firsts[WAVE_E], e, WAVE_E, old);
        return;
    }
    run_rows(firsts[WAVE_H], (wave_span){h.from, both.from}, WAVE_H, old);
    run_rows(firsts[WAVE_H], both, FUSED, old);
    run_rows(firsts[WAVE_E], (wave_span){both.to, e.to}, WAVE_E, old);
}

static void update_tile(const wave_sweep *sweep, const wave_tile_step *tile, void *scratch) {
    const wave_grid *grid = sweep->grid;
    int64_t lag = grid->radius - 1, length = (grid->axes[2].length + LANES - 1) & -LANES;
    grid_row firsts[2];
    wave_span rows[2];
    if (grid->first_axis) {
        for (int half = 0; half < 2; half++) {
            wave_span vectors = tile->spans[half][1];
            firsts[half] =
                (grid_row){sweep, tile->step, 0, 0, vectors.from * LANES, vectors.to * LANES};
            rows[half] = tile->spans[half][0];
        }
        update_plane(firsts, rows, scratch);
        return;
    }
    wave_span h = tile->spans[WAVE_H][0], e = tile->spans[WAVE_E][0];
    for (int64_t x = isobit_min(h.from, e.from + lag); x < isobit_max(h.to, e.to + lag); x++) {
        for (int half = 0; half < 2; half++) {
            int64_t i = x - half * lag;
            bool held = i >= tile->spans[half][0].from && i < tile->spans[half][0].to;
            firsts[half] = (grid_row){sweep, tile->step, i, 0, 0, length};
            rows[half] = held ? tile->spans[half][1] : (wave_span){0};
        }
        update_plane(firsts, rows, scratch);
    }
}

static void run_sweep(const wave_sweep *sweep, isobit_context *context) {
    static const wave_tile_kernel kernel = {LANES, update_tile};
    isobit_wave_run_tiles(sweep, &kernel, context);
}

isobit_status VARIANT(isobit_simd_maxwell)(const void *call, isobit_context *context) {
    return isobit_wave_run(call, run_sweep, context);
}
