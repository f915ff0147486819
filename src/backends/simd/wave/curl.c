/* The curl updates of a tile. One body serves 2-D and 3-D, and its constant `form` strips it down
 * to what some rows need. At orders 2 and 4 it does both halves of a step at once. */
#include <string.h>

#include "backends/simd/kernels.h"
#include "backends/simd/wave/rows.h"

/* Under a sanitizer, one rolled copy of the body serves every form: all of them take a minute to
 * compile.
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

#define REAL_BYTES ((int64_t)sizeof(real))

enum { PREFETCH_BYTES = 256 };
enum { FUSED = 2 };      /* after WAVE_H and WAVE_E */
enum { ANY_RADIUS = 0 }; /* the grid's, in a rolled loop */

typedef struct form {
    wave_mode mode;
    int first_axis, radius, halves;
    /* Whether the rows may lie in a layer, or have a permeability, a set for each component, poles,
     * or old values to keep. */
    bool general;
    bool mirrored;   /* whether they may have a code */
    bool dispersive; /* whether rows that are not general have just one pole */
} form;

/* What stays the same for a run of rows, in locals, so that no store can alias it. */
typedef struct operands {
    const wave_medium *medium;
    const real *state;
    /* The bytes from the row's cells in the state to those in each. */
    int64_t to_retain[3], to_respond[3], to_inverse_mu[3], to_first_strength[3];
    real *old;
    void *along[2][WAVE_FILTER_TERMS];
    vec courant[3], ratio, first_rate;
    int64_t slab_bytes[3], radius, poles;
    bool magnetic, has_codes;
    bool has_extras; /* poles, or old rows to keep */
} operands;

/* A half's layers. A run of rows lies wholly in an axis's layer, or wholly outside. */
typedef struct half_layers {
    filter across[2];
    /* In the half's first slab of each axis: the bytes from a cell of the state to its memory. */
    int64_t to_slab[3];
    bool in_layer[2];
} half_layers;

/* A vector of E's row. Every address in a field is worked out from these few registers. A pointer
 * to each array would be spilled, and where loads may not pass a store whose address is unknown, as
 * in many virtual machines, each reload then waits for the one before. */
typedef struct cursor {
    vec h[3], h_before[3]; /* the new H, of this vector and of the one before */
    char *cell, *row;      /* in the state's first array */
    int64_t array_bytes, stride_bytes[2];
} cursor;

/* Keeps the compiler from hoisting, and so spilling, what is worked out from a value. */
#define OPAQUE(x) __asm__ volatile("" : "+r"(x))

#define EACH_COMPONENT(f, half, c)                                                                 \
    UNROLL(c, 3)                                                                                   \
        if (wave_has_component((f).mode, half, (int)(c)))
#define EACH_TERM(f, half, c, axis)                                                                \
    UNROLL(c, 3)                                                                                   \
        UNROLL(axis, 3)                                                                            \
            if (wave_has_term((f).mode, half, (int)(c), (int)(axis)))

INLINE int64_t bytes_between(const void *from, const void *to) {
    return (int64_t)((uintptr_t)to - (uintptr_t)from);
}

INLINE int64_t column_of(const cursor *here) { return (real *)here->cell - (real *)here->row; }

/* The cursor's vector in an array that starts so many bytes from the state. */
INLINE real *beside(const cursor *here, int64_t bytes) {
    return (real *)((uintptr_t)here->cell + (uintptr_t)bytes); // NOLINT(performance-no-int-to-ptr)
}

/* A 3-D row reads more arrays than the hardware's prefetchers follow. */
INLINE void fetch_ahead(form f, const void *address) {
    if (f.first_axis == 0) __builtin_prefetch((const char *)address + PREFETCH_BYTES);
}

/* How far H's row is ahead of E's, along the first axis. */
INLINE int64_t lead_of(form f, int half) {
    return f.halves == FUSED && half == WAVE_H ? f.radius - 1 : 0;
}

/* Component c of a field, where a half is being updated. */
INLINE char *field_at(form f, const cursor *here, int half, int field, int64_t c) {
    char *cell = here->cell + lead_of(f, half) * here->stride_bytes[f.first_axis];
    int64_t before = field == WAVE_E ? wave_components(f.mode, WAVE_H) : 0;
    return cell + (before + c - wave_first_component(f.mode, field)) * here->array_bytes;
}

/* Of the other half's component whose difference along an axis enters c: `cells` on along it. A
 * fused E takes what it can of the new H from registers, since that is not stored yet. */
INLINE vec neighbour(form f, const cursor *here, int half, int64_t c, int64_t axis, int64_t cells) {
    int64_t other = 3 - c - axis, stride = axis == 2 ? REAL_BYTES : here->stride_bytes[axis];
    if (f.halves == FUSED && half == WAVE_E) {
        if (cells == lead_of(f, WAVE_H) && (f.radius == 1 || axis == f.first_axis))
            return here->h[other];
        if (f.radius == 1 && axis == 2) return vbehind(here->h_before[other], here->h[other]);
    }
    char *cell = field_at(f, here, half, !half, other);
    if (f.radius == 2 && axis == 2) return vload_near((real *)cell, cells);
    return vload((real *)(cell + cells * stride));
}

INLINE vec pair(form f, const cursor *here, int half, int64_t c, int64_t axis, int64_t m) {
    return neighbour(f, here, half, c, axis, m + (half == WAVE_H)) -
           neighbour(f, here, half, c, axis, -m - (half == WAVE_E));
}

INLINE vec load_image(wave_image image, const real *first, int64_t stride) {
    return vsplat(image.sign) * vload(first + image.tap * stride);
}

/* Replaces the lanes that have a code, all of one code at a time. `first` is the stencil's first
 * tap. */
static __attribute__((noinline)) vec with_images(const wave_medium *medium, int64_t radius,
                                                 int half, vec plain, const uint8_t *codes,
                                                 const real *first, int64_t stride) {
    real lanes[LANES];
    for (int lane = 0; lane < LANES; lane++) lanes[lane] = codes[lane];
    unsigned done = 1;
    KEEP_ROLLED for (int lane = 0; lane < LANES; lane++) {
        if (done >> codes[lane] & 1) continue;
        done |= 1U << codes[lane];
        const wave_image *ahead = medium->mirrors->images[half][codes[lane]] + radius;
        vec x = load_image(ahead[0], first, stride) - load_image(ahead[-1], first, stride);
        KEEP_ROLLED for (int64_t m = 1; m < radius; m++) x =
            vfma(vsplat((real)medium->ratios[m]),
                 load_image(ahead[m], first, stride) - load_image(ahead[-1 - m], first, stride), x);
        plain = vselect(vload(lanes) == vsplat(codes[lane]), x, plain);
    }
    return plain;
}

INLINE void mirror(form f, const operands *in, const cursor *here, int half, vec d[3][3]) {
    static const uint8_t none[LANES];
    EACH_TERM(f, half, c, axis) {
        const uint8_t *codes = wave_mirror_codes(in->medium->mirrors, half, (int)c, (int)axis) +
                               ((real *)here->cell - in->state);
        if (memcmp(codes, none, LANES) == 0) continue;
        int64_t stride = axis == 2 ? 1 : here->stride_bytes[axis] / REAL_BYTES;
        const real *other = (real *)field_at(f, here, half, !half, 3 - c - axis);
        d[c][axis] = with_images(in->medium, in->radius, half, d[c][axis], codes,
                                 other + ((half == WAVE_H) - in->radius) * stride, stride);
    }
}

INLINE void find_differences(form f, const operands *in, const cursor *here, int half,
                             vec d[3][3]) {
    EACH_TERM(f, half, c, axis) {
        d[c][axis] = pair(f, here, half, c, axis, 0);
        if (f.radius == 2)
            d[c][axis] = vfma(in->ratio, pair(f, here, half, c, axis, 1), d[c][axis]);
    }
    if (f.radius != ANY_RADIUS) return;
    KEEP_ROLLED for (int64_t m = 1; m < in->radius; m++) {
        vec ratio = vsplat((real)in->medium->ratios[m]);
        EACH_TERM(f, half, c, axis) {
            d[c][axis] = vfma(ratio, pair(f, here, half, c, axis, m), d[c][axis]);
        }
    }
    if (f.mirrored && in->has_codes) mirror(f, in, here, half, d);
}

/* `along` is whether the vector has a cell in a layer of the last axis. */
INLINE void stretch(form f, const operands *in, int half, const half_layers *layers,
                    const cursor *here, bool along, vec d[3][3]) {
    UNROLL(axis, 3) {
        if (axis < f.first_axis || !(axis == 2 ? along : f.general && layers->in_layer[axis]))
            continue;
        filter terms = axis == 2 ? load_filter(in->along[half], WAVE_GAIN, 2, column_of(here))
                                 : layers->across[axis];
        char *memory = (char *)beside(here, layers->to_slab[axis]);
        UNROLL(c, 3) {
            if (!wave_has_term(f.mode, half, (int)c, (int)axis)) continue;
            fetch_ahead(f, memory);
            vec held = vload((real *)memory);
            vstore((real *)memory, remember(terms, d[c][axis], held));
            d[c][axis] = vfma(terms.gain, d[c][axis], held);
            memory += in->slab_bytes[axis];
        }
    }
}

INLINE void advance_h(form f, const operands *in, cursor *here, vec d[3][3]) {
    EACH_COMPONENT(f, WAVE_H, c) {
        int64_t a = (c + 1) % 3, b = (c + 2) % 3;
        vec first = in->courant[a], second = in->courant[b];
        if (f.general && in->magnetic) {
            first *= vload(beside(here, in->to_inverse_mu[c]));
            second *= vload(beside(here, in->to_inverse_mu[c]));
        }
        vec h = vload((real *)field_at(f, here, WAVE_H, WAVE_H, c));
        if (a >= f.first_axis) h = vfms(first, d[c][a], h);
        if (b >= f.first_axis) h = vfma(second, d[c][b], h);
        here->h_before[c] = here->h[c];
        here->h[c] = h;
    }
}

/* Advances a Debye pole, and adds to `released` what it gives back to E. */
INLINE void relax(form f, const cursor *here, int64_t pole, vec rate, const int64_t to_strength[3],
                  const vec old[3], vec released[3]) {
    vec strength = vzero();
    EACH_COMPONENT(f, WAVE_E, c) {
        real *held = (real *)field_at(f, here, WAVE_E, WAVE_E,
                                      c + (pole + 1) * wave_components(f.mode, WAVE_E));
        fetch_ahead(f, held);
        if (c == 0 || f.general) strength = vload(beside(here, to_strength[c]));
        vec charge = strength * old[c], polarization = vload(held) + charge;
        released[c] = vfma(rate, polarization, released[c]);
        vstore(held, vflush(vfms(rate, polarization, polarization) + charge));
    }
}

INLINE void advance_e(form f, const operands *in, const cursor *here, vec d[3][3],
                      const vec old[3]) {
    vec retain = vzero(), respond[3], e[3], released[3] = {0};
    EACH_COMPONENT(f, WAVE_E, c) {
        int64_t a = (c + 1) % 3, b = (c + 2) % 3;
        if (c == 0 || f.general) retain = vload(beside(here, in->to_retain[c]));
        respond[c] = c == 0 || f.general ? vload(beside(here, in->to_respond[c])) : respond[0];
        vec curl = vzero();
        if (a >= f.first_axis) curl = in->courant[a] * d[c][a];
        if (b >= f.first_axis) curl = vfms(in->courant[b], d[c][b], curl);
        e[c] = vflush(vfma(respond[c], curl, retain * old[c]));
    }
    if (f.dispersive || (f.general && in->has_extras)) {
        if (f.dispersive || in->poles) {
            relax(f, here, 0, in->first_rate, in->to_first_strength, old, released);
            const int64_t poles = f.dispersive ? 1 : in->poles;
            KEEP_ROLLED for (int64_t pole = 1; pole < poles; pole++) {
                int64_t to_strength[3];
                UNROLL(c, 3)
                    to_strength[c] =
                        in->to_first_strength[c] +
                        bytes_between(in->medium->strengths[0][2], in->medium->strengths[pole][2]);
                relax(f, here, pole, vsplat((real)in->medium->relaxation[pole]), to_strength, old,
                      released);
            }
            EACH_COMPONENT(f, WAVE_E, c) e[c] = vflush(vfma(respond[c], released[c], e[c]));
        }
        EACH_COMPONENT(f, WAVE_E, c) {
            if (f.general && in->old)
                vstore((real *)((char *)(in->old + column_of(here)) + c * here->stride_bytes[1]),
                       old[c]);
        }
    }
    EACH_COMPONENT(f, WAVE_E, c) vstore((real *)field_at(f, here, WAVE_E, WAVE_E, c), e[c]);
}

/* Of the arrays that a vector reads, the rows that this step has not touched yet. */
INLINE void fetch_new_rows(form f, const operands *in, const cursor *here) {
    fetch_ahead(f, beside(here, in->to_retain[0]));
    fetch_ahead(f, beside(here, in->to_respond[0]));
    UNROLL(c, 3) {
        fetch_ahead(f, field_at(f, here, WAVE_H, WAVE_H, c));
        fetch_ahead(f,
                    field_at(f, here, WAVE_H, WAVE_E, c) + f.radius * here->stride_bytes[c == 0]);
    }
}

/* Then moves the cursor on. */
INLINE void update_vector(form f, const operands *in, const half_layers layers[2], cursor *here,
                          bool along) {
    OPAQUE(here->cell);
    if (f.first_axis == 0 || f.radius == 2) { /* otherwise their sums all fit in registers */
        OPAQUE(here->array_bytes);
        UNROLL(axis, 2)
            if (axis >= f.first_axis) OPAQUE(here->stride_bytes[axis]);
    }
    if (f.halves == FUSED) fetch_new_rows(f, in, here);
    vec d[3][3], old[3] = {0};
    EACH_COMPONENT(f, WAVE_E, c) old[c] = vload((real *)field_at(f, here, WAVE_E, WAVE_E, c));
    if (f.halves != WAVE_E) {
        find_differences(f, in, here, WAVE_H, d);
        stretch(f, in, WAVE_H, &layers[WAVE_H], here, along, d);
        advance_h(f, in, here, d);
    }
    if (f.halves != WAVE_H) find_differences(f, in, here, WAVE_E, d);
    if (f.halves != WAVE_E) {
        EACH_COMPONENT(f, WAVE_H, c)
        vstore((real *)field_at(f, here, WAVE_H, WAVE_H, c), here->h[c]);
    }
    if (f.halves != WAVE_H) {
        stretch(f, in, WAVE_E, &layers[WAVE_E], here, along, d);
        advance_e(f, in, here, d, old);
    }
    here->cell += sizeof(vec);
}

/* For E's row (i, j), and the row of H that goes with it. Without `row_offsets` they suit any row.
 */
INLINE void find_coefficients(form f, const wave_sweep *sweep, int64_t i, int64_t j, operands *in) {
    const wave_grid *grid = sweep->grid;
    const wave_medium *medium = sweep->medium;
    int64_t lead = lead_of(f, WAVE_H), at = wave_offset(grid, i, j, 0);
    int64_t shift = (wave_medium_row(grid, medium, i, j) - at) * REAL_BYTES;
    int64_t h_shift =
        (wave_medium_row(grid, medium, i + lead * !f.first_axis, j + lead * f.first_axis) - at) *
        REAL_BYTES;
    UNROLL(c, 3) {
        in->to_retain[c] = bytes_between(in->state, medium->retain[c]) + shift;
        in->to_first_strength[c] = bytes_between(in->state, medium->strengths[0][c]) + shift;
        in->to_respond[c] = bytes_between(in->state, medium->respond[c]) + shift;
        in->to_inverse_mu[c] = bytes_between(in->state, medium->inverse_mu[c]) + h_shift;
    }
}

INLINE bool has_mirrors(const grid_row *plane, wave_span rows) {
    const wave_mirrors *mirrors = plane->sweep->medium->mirrors;
    return mirrors && rows.from < rows.to &&
           memchr(mirrors->rows + plane->i * plane->sweep->grid->axes[1].length + rows.from, 1,
                  (size_t)(rows.to - rows.from));
}

INLINE void find_operands(const wave_sweep *sweep, real *old, operands *in) {
    const wave_grid *grid = sweep->grid;
    const wave_medium *medium = sweep->medium;
    in->medium = medium;
    in->state = sweep->state;
    in->magnetic = medium->inverse_mu[2];
    in->radius = grid->radius;
    in->ratio = vsplat((real)medium->ratios[1]);
    in->old = sweep->sums ? old : NULL;
    in->poles = grid->poles;
    in->has_extras = in->old || in->poles;
    in->first_rate = vsplat((real)medium->relaxation[0]);
    UNROLL(c, 3) {
        in->slab_bytes[c] = grid->axes[c].slab_size * REAL_BYTES;
        in->courant[c] = vsplat((real)medium->courant[c]);
    }
    UNROLL(half, 2) {
        UNROLL(term, WAVE_FILTER_TERMS) in->along[half][term] = medium->filters[2][!half][term];
    }
}

/* For the first row of a run, given E's. */
INLINE void find_layers(form f, const grid_row *of_e, int half, half_layers *layers) {
    const wave_grid *grid = of_e->sweep->grid;
    int64_t index[2] = {f.first_axis ? 0 : of_e->i, of_e->j};
    int64_t at = wave_offset(grid, index[0], index[1], 0);
    index[f.first_axis] += lead_of(f, half);
    UNROLL(axis, 3) {
        if (axis < (f.general ? f.first_axis : 2)) continue;
        int64_t first = f.first_axis ? wave_first_component(f.mode, half) * (3 - axis) : axis == 0;
        int64_t slab_at = wave_slab_offset(grid, (int)axis, index[0], index[1], 0);
        layers->to_slab[axis] = (grid->memory[half][first][axis] + slab_at - at) * REAL_BYTES;
        if (axis < 2) layers->in_layer[axis] = wave_in_layer(&grid->axes[axis], index[axis]);
    }
    if (f.general && f.first_axis == 0)
        layers->across[0] =
            load_filter(of_e->sweep->medium->filters[0][!half], WAVE_GAIN, 0, index[0]);
}

/* Whether there is more to do for E's rows `from` to `to` of this plane. */
INLINE bool needs_finishing(const grid_row *row, int64_t from, int64_t to) {
    const wave_sweep *sweep = row->sweep;
    return wave_has_derivative_work(sweep) || has_points(sweep->emitters, row, from, to) ||
           has_points(sweep->listeners, row, from, to);
}

/* A run of rows of a plane, or in 2-D of some columns. If it is fused, they are E's. */
SPECIALIZED void update_rows(form f, const grid_row *plane, wave_span run, real *old) {
    grid_row row = {plane->sweep, plane->step, plane->i, run.from, plane->from, plane->to};
    int64_t end = run.to;
    const wave_sweep *sweep = row.sweep;
    const wave_grid *grid = sweep->grid;
    operands in;
    find_operands(sweep, old, &in);
    find_coefficients(f, sweep, row.i, row.j, &in);
    in.has_codes = f.mirrored && has_mirrors(plane, run);
    bool shares_rows = (f.general || f.dispersive) && sweep->medium->row_offsets;
    half_layers layers[2] = {0};
    UNROLL(half, 2) find_layers(f, &row, (int)half, &layers[half]);
    wave_span inner = inner_columns(grid);
    int64_t low_end = isobit_min(inner.from, row.to), inner_end = isobit_min(inner.to, row.to);
    int64_t gap_bytes = grid->axes[2].gap * REAL_BYTES;
    bool finishes = f.halves != WAVE_H && needs_finishing(&row, row.j, end);
    cursor here = {.row = (char *)sweep->state + wave_offset(grid, row.i, row.j, 0) * REAL_BYTES,
                   .array_bytes = grid->size * REAL_BYTES,
                   .stride_bytes = {grid->axes[0].stride * REAL_BYTES, grid->pitch * REAL_BYTES}};
    for (; row.j < end; row.j++, here.row += here.stride_bytes[1]) {
        here.cell = here.row + row.from * REAL_BYTES;
        if (shares_rows) find_coefficients(f, sweep, row.i, row.j, &in);
        UNROLL(half, 2) {
            if (f.general && layers[half].in_layer[1])
                layers[half].across[1] = load_filter(in.medium->filters[1][!half], WAVE_GAIN, 1,
                                                     row.j + f.first_axis * lead_of(f, (int)half));
        }
        UNROLL(c, 3) here.h[c] = vzero(); /* before a row; only one in 2-D can be cut */
        int across = f.mode == WAVE_TM;
        if (f.first_axis)
            here.h[across] = vsplat(((real *)field_at(f, &here, WAVE_H, WAVE_H, across))[-1]);
        KEEP_ROLLED for (int side = 0; side < 2; side++) {
            const char *stop = here.row + (side ? row.to : low_end) * REAL_BYTES;
            KEEP_ROLLED while (here.cell < stop) update_vector(f, &in, layers, &here, true);
            if (side) break;
            stop = here.row + inner_end * REAL_BYTES;
            KEEP_ROLLED while (here.cell < stop) update_vector(f, &in, layers, &here, false);
            UNROLL(half, 2) layers[half].to_slab[2] -= gap_bytes; /* in all, to the next row's */
        }
        if (finishes && needs_finishing(&row, row.j, row.j + 1))
            finish_row(&(grid_row){sweep, row.step, row.i, row.j, row.from, row.to}, old);
    }
}

typedef void rows_fn(const grid_row *plane, wave_span rows, real *old);

#define DEFINE_ROWS(name, ...)                                                                     \
    static void name(const grid_row *plane, wave_span rows, real *old) {                           \
        update_rows((form){.mode = __VA_ARGS__}, plane, rows, old);                                \
    }

#define DEFINE_FORMS(name, ...)                                                                    \
    DEFINE_ROWS(name##_mirrored_h, __VA_ARGS__, ANY_RADIUS, WAVE_H, true, true)                    \
    DEFINE_ROWS(name##_mirrored_e, __VA_ARGS__, ANY_RADIUS, WAVE_E, true, true)                    \
    DEFINE_ROWS(name##_order_2, __VA_ARGS__, 1, FUSED, true, false)

#define DEFINE_MORE_FORMS(name, ...)                                                               \
    DEFINE_ROWS(name##_h, __VA_ARGS__, ANY_RADIUS, WAVE_H, true, false)                            \
    DEFINE_ROWS(name##_e, __VA_ARGS__, ANY_RADIUS, WAVE_E, true, false)                            \
    DEFINE_ROWS(name##_order_2_interior, __VA_ARGS__, 1, FUSED, false, false)                      \
    DEFINE_ROWS(name##_order_4, __VA_ARGS__, 2, FUSED, true, false)                                \
    DEFINE_ROWS(name##_order_4_interior, __VA_ARGS__, 2, FUSED, false, false)

DEFINE_FORMS(rows_3d, WAVE_3D, 0)
DEFINE_FORMS(rows_tm, WAVE_TM, 1)
DEFINE_FORMS(rows_te, WAVE_TE, 1)
DEFINE_MORE_FORMS(rows_3d, WAVE_3D, 0)
DEFINE_MORE_FORMS(rows_tm, WAVE_TM, 1)
DEFINE_ROWS(rows_tm_order_2_pole, WAVE_TM, 1, 1, FUSED, .dispersive = true)

/* NULL if both halves are asked for, and no form fuses them. */
static rows_fn *kernel_for(const wave_sweep *sweep, int halves, bool in_layer) {
    static rows_fn *const alone[][2][2] = {
        {{rows_3d_h, rows_3d_e}, {rows_3d_mirrored_h, rows_3d_mirrored_e}},
        {{rows_tm_h, rows_tm_e}, {rows_tm_mirrored_h, rows_tm_mirrored_e}},
        {{rows_te_mirrored_h, rows_te_mirrored_e}, {rows_te_mirrored_h, rows_te_mirrored_e}}};
    static rows_fn *const fused[][WAVE_MAX_RADIUS][2] = {
        {{rows_3d_order_2_interior, rows_3d_order_2}, {rows_3d_order_4_interior, rows_3d_order_4}},
        {{rows_tm_order_2_interior, rows_tm_order_2}, {rows_tm_order_4_interior, rows_tm_order_4}},
        {{rows_te_order_2, rows_te_order_2}}};
    const wave_grid *grid = sweep->grid;
    if (halves != FUSED) return alone[grid->mode][grid->mirrored][halves];
    bool general = in_layer || grid->sets > 1 || sweep->medium->inverse_mu[2] || sweep->sums;
    if (!general && grid->poles == 1 && grid->mode == WAVE_TM && grid->radius == 1)
        return rows_tm_order_2_pole;
    return fused[grid->mode][grid->radius - 1][general || grid->poles];
}

/* The first row after j that is on the other side of a layer's edge. */
INLINE int64_t next_edge(const wave_axis *axis, int64_t j) {
    int64_t high = axis->before + axis->model;
    return j < axis->before ? axis->before : j < high ? high : axis->length;
}

/* Cuts the rows into runs, where either half enters or leaves a layer. */
INLINE void run_rows(const grid_row *plane, wave_span rows, int halves, real *old) {
    const wave_grid *grid = plane->sweep->grid;
    const wave_axis *axes = grid->axes;
    int64_t lead = halves == FUSED ? grid->radius - 1 : 0, ahead = lead * grid->first_axis;
    for (int64_t j = rows.from, end; j < rows.to && plane->from < plane->to; j = end) {
        end = isobit_min(next_edge(&axes[1], j), next_edge(&axes[1], j + ahead) - ahead);
        end = isobit_min(end, rows.to);
        bool in_layer = wave_in_layer(&axes[1], j) || wave_in_layer(&axes[1], j + ahead);
        if (grid->first_axis == 0)
            in_layer |=
                wave_in_layer(&axes[0], plane->i) || wave_in_layer(&axes[0], plane->i + lead);
        kernel_for(plane->sweep, halves, in_layer)(plane, (wave_span){j, end}, old);
    }
}

/* Fuses the rows that both halves have. H's others, which E's first ones may need, come before. */
static void take_curls(const grid_row firsts[2], const wave_span rows[2], real *old) {
    const wave_grid *grid = firsts[WAVE_H].sweep->grid;
    int64_t ahead = grid->first_axis * (grid->radius - 1);
    wave_span h = rows[WAVE_H], e = rows[WAVE_E];
    wave_span both = {isobit_max(h.from - ahead, e.from), isobit_min(h.to - ahead, e.to)};
    bool same_columns =
        firsts[WAVE_H].from == firsts[WAVE_E].from && firsts[WAVE_H].to == firsts[WAVE_E].to;
    if (both.from >= both.to || !same_columns || !kernel_for(firsts[WAVE_H].sweep, FUSED, true) ||
        has_mirrors(&firsts[WAVE_H], h) || has_mirrors(&firsts[WAVE_E], e)) {
        run_rows(&firsts[WAVE_H], h, WAVE_H, old);
        run_rows(&firsts[WAVE_E], e, WAVE_E, old);
        return;
    }
    run_rows(&firsts[WAVE_H], (wave_span){h.from, both.from + ahead}, WAVE_H, old);
    run_rows(&firsts[WAVE_E], (wave_span){e.from, both.from}, WAVE_E, old);
    run_rows(&firsts[WAVE_E], both, FUSED, old);
    run_rows(&firsts[WAVE_H], (wave_span){both.to + ahead, h.to}, WAVE_H, old);
    run_rows(&firsts[WAVE_E], (wave_span){both.to, e.to}, WAVE_E, old);
}

INLINE void update_plane(const grid_row firsts[2], const wave_span rows[2], real *old) {
    const wave_sweep *sweep = firsts[WAVE_H].sweep;
    bool has_h = rows[WAVE_H].from < rows[WAVE_H].to && has_magnetic_work(sweep);
    if (has_h) prepare_h(firsts[WAVE_H], rows[WAVE_H]);
    if (sweep->resistors.points && rows[WAVE_E].from < rows[WAVE_E].to)
        hold_resistors(firsts[WAVE_E], rows[WAVE_E]);
    take_curls(firsts, rows, old);
    if (has_h) finish_h(firsts[WAVE_H], rows[WAVE_H]);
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
