/* The definitions of the nodes that move elements. What is only moved keeps its bits. Each function
 * returns false if the call was cancelled. */
#include "graph/node_kernels.h"
#include "graph/strided.h"
#include "numerics/real.h"
#include "numerics/unroll.h"

/* Between a contiguous array and its places in a larger one. */
typedef struct copy {
    strided places;
    const real *from;
    real *to;
} copy;

INLINE void copy_rows(const copy *it, int64_t begin, int64_t end, bool outwards) {
    const strided layout = it->places;
    const int64_t step = layout.steps[0];
    for (cursor at = cursor_at(&layout, begin); begin < end; next_row(&layout, &at)) {
        const int64_t length = isobit_min(layout.sizes[0] - at.index[0], end - begin);
        const real *restrict source = it->from + (outwards ? begin : at.offset);
        real *restrict target = it->to + (outwards ? at.offset : begin);
        if (step == 1 && length >= 16)
            memcpy(target, source, (size_t)length * sizeof *target);
        else
            for (int64_t i = 0; i < length; i++)
                target[outwards ? i * step : i] = source[outwards ? i : i * step];
        begin += length;
    }
}

static void copy_in(const void *job, int64_t begin, int64_t end) {
    copy_rows(job, begin, end, false);
}

static void copy_out(const void *job, int64_t begin, int64_t end) {
    copy_rows(job, begin, end, true);
}

static void fill_piece(const void *job, int64_t begin, int64_t end) {
    const node_call *call = job;
    real *y = call->y, value = real_canonical((real)call->own->number);
    for (int64_t i = begin; i < end; i++) y[i] = value;
}

static void canonical_piece(const void *job, int64_t begin, int64_t end) {
    real *y = ((const node_call *)job)->y;
    for (int64_t i = begin; i < end; i++) y[i] = real_canonical(y[i]);
}

/* The elements that the call moves, and its other passes over the result. */
static void expect_work(const node_call *call, isobit_context *context, int64_t moved, int passes) {
    context->total_work = (double)moved + (double)call->own->count * passes;
}

static bool fill(const node_call *call, isobit_context *context) {
    return in_pieces(context, fill_piece, call, call->own->count);
}

static bool make_canonical(const node_call *call, isobit_context *context) {
    return in_pieces(context, canonical_piece, call, call->own->count);
}

/* A permutation that moves the fastest axis. A unit takes SIDE neighbours along that axis through a
 * whole row of the result, so that it uses every cache line that it reads. */
typedef struct transposition {
    strided rest[2]; /* the other axes, in the operand and in the result */
    const real *from;
    real *to;
    int64_t length, step, width, pitch, task_units;
} transposition;

enum { SIDE = 16, TILE = 4 };

static void transpose_units(const void *job, int64_t task, isobit_worker *worker) {
    const transposition it = *(const transposition *)job;
    const int64_t strips = isobit_divide_up(it.width, SIDE), first = task * it.task_units;
    int64_t units = strips;
    for (int64_t axis = 0; axis < it.rest->rank; axis++) units *= it.rest->sizes[axis];
    for (int64_t unit = first; unit < isobit_min(first + it.task_units, units); unit++) {
        const int64_t j = unit % strips * SIDE, count = isobit_min(SIDE, it.width - j);
        const real *restrict from = it.from + cursor_at(&it.rest[0], unit / strips).offset + j;
        real *restrict to = it.to + cursor_at(&it.rest[1], unit / strips).offset + j * it.pitch;
        int64_t i = 0;
        for (; i + TILE <= it.length; i += TILE)
            for (int64_t k = 0; k < count; k++) {
                real column[TILE];
                UNROLL(t, TILE) column[t] = from[(i + t) * it.step + k];
                memcpy(to + k * it.pitch + i, column, sizeof column);
            }
        for (; i < it.length; i++)
            for (int64_t k = 0; k < count; k++) to[k * it.pitch + i] = from[i * it.step + k];
        if (!isobit_advance(worker, count * it.length)) return;
    }
}

static bool permute(const node_call *call, isobit_context *context) {
    const node *own = call->own;
    int64_t steps[MAX_RANK] = {0};
    for (int64_t axis = 0; axis < own->shape.rank; axis++)
        steps[axis] = product_of(&call->first->shape, own->order[axis] + 1, own->shape.rank);
    expect_work(call, context, own->count, 0);
    const strided places = merged(&own->shape, steps);
    if (places.steps[0] < SIDE)
        return in_pieces(context, copy_in, &(copy){places, call->a, call->y}, own->count);
    transposition it = {
        {places, places}, call->a, call->y, places.sizes[0],
        places.steps[0],  1,       0,       isobit_divide_up(PIECE, SIDE * places.sizes[0])};
    for (int64_t axis = 0, pitch = 1; axis < places.rank; pitch *= places.sizes[axis++]) {
        it.rest[1].steps[axis] = pitch;
        if (places.steps[axis] == 1) it.width = places.sizes[axis], it.pitch = pitch;
        if (places.steps[axis] == 1 || axis == 0)
            it.rest[0].sizes[axis] = it.rest[1].sizes[axis] = 1;
    }
    int64_t units = own->count / (it.length * it.width) * isobit_divide_up(it.width, SIDE);
    return run_node_tasks(context, transpose_units, &it, isobit_divide_up(units, it.task_units),
                          own->count);
}

/* Where the range of `own`, which has the shape `part`, lies in `whole`. */
static strided range_layout(const node *own, const shape *part, const shape *whole,
                            int64_t *offset) {
    int64_t steps[MAX_RANK] = {0};
    for (int64_t axis = 0; axis < whole->rank; axis++) {
        int64_t step = product_of(whole, axis + 1, whole->rank);
        steps[axis] = step * own->range.step[axis], *offset += step * own->range.begin[axis];
    }
    return merged(part, steps);
}

static bool slice(const node_call *call, isobit_context *context) {
    int64_t offset = 0;
    strided places = range_layout(call->own, &call->own->shape, &call->first->shape, &offset);
    expect_work(call, context, call->own->count, 0);
    return in_pieces(context, copy_in, &(copy){places, (const real *)call->a + offset, call->y},
                     call->own->count);
}

static bool pad(const node_call *call, isobit_context *context) {
    int64_t offset = 0;
    strided places = range_layout(call->own, &call->first->shape, &call->own->shape, &offset);
    expect_work(call, context, call->first->count, 1);
    return fill(call, context) &&
           in_pieces(context, copy_out, &(copy){places, call->a, (real *)call->y + offset},
                     call->first->count);
}

/* The places, `first` to `end` along one axis, at which a tap lies in the image; it is then at
 * place * stride + shift. */
typedef struct reach {
    int64_t places, first, end, shift;
} reach;

static reach reach_of(const isobit_window *window, int axis, int64_t tap, int64_t size) {
    int64_t stride = window->stride[axis],
            shift = tap * window->dilation[axis] - window->padding[axis];
    int64_t places =
        (size + 2 * window->padding[axis] - (window->size[axis] - 1) * window->dilation[axis] - 1) /
            stride +
        1;
    return (reach){places, isobit_max(0, isobit_divide_up(-shift, stride)),
                   isobit_min(places, isobit_divide_up(size - shift, stride)), shift};
}

static int64_t task_planes(const node_call *call, bool folds) {
    const shape *image = &(folds ? call->own : call->first)->shape;
    int64_t each =
        (folds ? call->first : call->own)->count / isobit_max(product_of(image, 0, 2), 1);
    return isobit_divide_up(PIECE, isobit_max(each, 1));
}

/* A pixel's sum starts from +0 and takes the taps in order. Planes go in batches that stay in
 * cache, and innermost where rows are short. */
INLINE void fold_or_unfold(const node_call *call, int64_t task, bool folds, isobit_worker *worker) {
    const isobit_window *window = &call->own->window;
    const shape *image = &(folds ? call->own : call->first)->shape;
    real *restrict pixels = folds ? call->y : (real *)call->a;
    real *restrict windows = folds ? (real *)call->a : call->y;
    const int64_t height = image->sizes[2], width = image->sizes[3], own = task_planes(call, folds),
                  planes = isobit_min(product_of(image, 0, 2), (task + 1) * own);
    const int64_t taps = window->size[0] * window->size[1], plane = height * width,
                  stride = window->stride[1];
    const int64_t batch = isobit_max(1, 4096 / (taps * isobit_max(plane, 1)));
    for (int64_t first = task * own; first < planes; first += batch) {
        const int64_t count = isobit_min(batch, planes - first);
        for (int64_t tap = 0; tap < taps; tap++) {
            reach down = reach_of(window, 0, tap / window->size[1], height),
                  across = reach_of(window, 1, tap % window->size[1], width);
            const int64_t places = down.places * across.places, length = across.end - across.first;
            const bool by_planes = count > length;
            const int64_t outer = by_planes ? length : count, inner = by_planes ? count : length;
            const int64_t pixel_steps[] = {stride, plane}, window_steps[] = {1, taps * places};
            for (int64_t i = down.first; i < down.end; i++) {
                for (int64_t j = 0; j < outer; j++) {
                    real *p = pixels +
                              (first * plane + (i * window->stride[0] + down.shift) * width +
                               across.first * stride + across.shift + j * pixel_steps[!by_planes]);
                    real *w = windows + ((first * taps + tap) * places + i * across.places +
                                         across.first + j * window_steps[!by_planes]);
                    const int64_t p_step = pixel_steps[by_planes], w_step = window_steps[by_planes];
                    for (int64_t l = 0; l < inner; l++) {
                        if (folds) p[l * p_step] += w[l * w_step];
                        if (!folds) w[l * w_step] = p[l * p_step];
                    }
                }
                if (!isobit_advance(worker, count * across.places)) return;
            }
            int64_t rows_in_padding = down.places - isobit_max(down.end - down.first, 0);
            if (!isobit_advance(worker, count * rows_in_padding * across.places)) return;
        }
    }
}

static void unfold_planes(const void *job, int64_t task, isobit_worker *worker) {
    fold_or_unfold(job, task, false, worker);
}

static void fold_planes(const void *job, int64_t task, isobit_worker *worker) {
    fold_or_unfold(job, task, true, worker);
}

static bool run_planes(const node_call *call, bool folds, isobit_context *context) {
    int64_t planes = product_of(&(folds ? call->own : call->first)->shape, 0, 2);
    return run_node_tasks(context, folds ? fold_planes : unfold_planes, call,
                          isobit_divide_up(planes, task_planes(call, folds)),
                          (folds ? call->first : call->own)->count);
}

static bool unfold(const node_call *call, isobit_context *context) {
    const isobit_window *window = &call->own->window;
    bool padded = window->padding[0] || window->padding[1];
    expect_work(call, context, call->own->count, padded);
    return (!padded || fill(call, context)) && run_planes(call, false, context);
}

static bool fold(const node_call *call, isobit_context *context) {
    expect_work(call, context, call->first->count, 2);
    return fill(call, context) && run_planes(call, true, context) && make_canonical(call, context);
}

/* Elements `begin` to `end` of the array that follows the indices. `whole` is the one that they
 * point into. Scattering adds in their order, from +0, and only for indices from `low` up to
 * `high`.
 */
INLINE void gather_or_scatter(const node_call *call, int64_t begin, int64_t end, bool scatters,
                              int64_t low, int64_t high) {
    const shape *whole = scatters ? &call->own->shape : &call->first->shape;
    const int64_t axis = call->own->axes.first, inner = product_of(whole, axis + 1, whole->rank),
                  count = call->second->count;
    const real *x = call->a;
    real *y = call->y;
    int64_t slab = begin / inner / count, i = begin / inner % count, index = 0;
    for (int64_t skipped = begin % inner; begin < end; skipped = 0) {
        memcpy(&index, (const char *)call->b + i * (int64_t)sizeof index, sizeof index);
        int64_t placed = (slab * whole->sizes[axis] + index) * inner + skipped,
                length = isobit_min(inner - skipped, end - begin);
        if (!scatters) memcpy(y + begin, x + placed, (size_t)length * sizeof *y);
        if (scatters && index >= low && index < high)
            for (int64_t l = 0; l < length; l++) y[placed + l] += x[begin + l];
        begin += length;
        if (++i == count) i = 0, slab++;
    }
}

static void gather_piece(const void *job, int64_t begin, int64_t end) {
    gather_or_scatter(job, begin, end, false, 0, 0);
}

typedef struct scattering {
    const node_call *call;
    int64_t parts, size;
} scattering;

/* Each part of the axis goes through all the indices, and so keeps their order. */
static void scatter_part(const void *job, int64_t part, isobit_worker *worker) {
    const scattering *it = job;
    const int64_t count = it->call->first->count, each = isobit_divide_up(it->size, it->parts);
    for (int64_t begin = 0; begin < count; begin += PIECE) {
        int64_t end = isobit_min(begin + PIECE, count);
        gather_or_scatter(it->call, begin, end, true, part * each, (part + 1) * each);
        if (!isobit_advance(worker, (end - begin) / it->parts)) return;
    }
}

static bool gather(const node_call *call, isobit_context *context) {
    expect_work(call, context, call->own->count, 0);
    return in_pieces(context, gather_piece, call, call->own->count);
}

static bool scatter(const node_call *call, isobit_context *context) {
    expect_work(call, context, call->first->count, 2);
    const shape *whole = &call->own->shape;
    const int64_t axis = call->own->axes.first, count = call->first->count;
    int64_t parts = isobit_clamp(product_of(whole, axis + 1, whole->rank) / 16, 1,
                                 threads_for_elements(context, count));
    return fill(call, context) &&
           run_node_tasks(context, scatter_part, &(scattering){call, parts, whole->sizes[axis]},
                          parts, count) &&
           make_canonical(call, context);
}

#define KERNEL_ENTRY(MEMBER, name, operands, traits, record, gradient, translation, value)         \
    [ISOBIT_OP_##MEMBER] = (value),

isobit_status VARIANT(isobit_move_elements)(const void *given, isobit_context *context) {
    const node_call *call = given;
    static bool (*const kernels[])(const node_call *,
                                   isobit_context *) = {MOVEMENT_OPS(KERNEL_ENTRY)};
    return kernels[call->own->op](call, context) ? ISOBIT_OK : ISOBIT_CANCELLED;
}
