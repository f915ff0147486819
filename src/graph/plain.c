/* The definitions of the nodes of plain.h. What only moves elements keeps their bits. */
#include "graph/plain.h"

#include "graph/arithmetic.h"
#include "graph/strided.h"

static void elementwise(const node *it, const node *first, const node *second, const real *a,
                        const real *b, real *y) {
    strided layouts[] = {broadcast_layout(&first->shape, &it->shape),
                         broadcast_layout(&second->shape, &it->shape)};
    cursor at[2] = {{{0}, 0}, {{0}, 0}};
    for (int64_t i = 0; i < it->count; i++) {
        real left = a[at[0].offset], right = b[at[1].offset];
        y[i] = real_canonical(it->op == ISOBIT_OP_POW ? map_pow(left, right)
                                                      : arithmetic(it->op, left, right));
        for (int k = 0; k < 2; k++) {
            at[k].offset += layouts[k].steps[0];
            if (++at[k].index[0] == layouts[k].sizes[0]) next_row(&layouts[k], &at[k]);
        }
    }
}

/* Between a contiguous array of the shape `part` and its places in a larger one. */
INLINE void move(const shape *part, const int64_t *steps, const real *from, real *to,
                 bool outwards) {
    int64_t count = product_of(part, 0, part->rank);
    if (count == 0) return;
    strided layout = merged(part, steps);
    cursor at = {{0}, 0};
    const int64_t length = layout.sizes[0], step = layout.steps[0];
    for (int64_t done = 0; done < count; done += length, next_row(&layout, &at)) {
        const real *restrict source = from + (outwards ? done : at.offset);
        real *restrict target = to + (outwards ? at.offset : done);
        for (int64_t i = 0; i < length; i++)
            target[outwards ? i * step : i] = source[outwards ? i : i * step];
    }
}

static void permute(const node *it, const shape *from, const real *x, real *y) {
    int64_t steps[MAX_RANK] = {0};
    for (int64_t axis = 0; axis < from->rank; axis++)
        steps[axis] = product_of(from, it->order[axis] + 1, from->rank);
    move(&it->shape, steps, x, y, false);
}

static void fill(real *y, int64_t count, real value) {
    for (int64_t i = 0; i < count; i++) y[i] = value;
}

static void slice_or_pad(const node *it, const node *first, const real *x, real *y) {
    const shape *whole = it->op == ISOBIT_OP_PAD ? &it->shape : &first->shape;
    int64_t steps[MAX_RANK] = {0}, offset = 0;
    for (int64_t axis = 0; axis < whole->rank; axis++) {
        int64_t step = product_of(whole, axis + 1, whole->rank);
        steps[axis] = step * it->range.step[axis], offset += step * it->range.begin[axis];
    }
    if (it->op == ISOBIT_OP_SLICE) {
        move(&it->shape, steps, x + offset, y, false);
        return;
    }
    fill(y, it->count, real_canonical((real)it->number));
    move(&first->shape, steps, x, y + offset, true);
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

/* A pixel's sum starts from +0 and takes the taps in order. Planes go in batches that stay in
 * cache, and innermost where rows are short. */
INLINE void fold_or_unfold(const isobit_window *window, const shape *image, real *restrict pixels,
                           real *restrict windows, bool folds) {
    const int64_t height = image->sizes[2], width = image->sizes[3],
                  planes = product_of(image, 0, 2);
    const int64_t taps = window->size[0] * window->size[1], plane = height * width,
                  stride = window->stride[1];
    const int64_t batch = isobit_max(1, 4096 / (taps * isobit_max(plane, 1)));
    for (int64_t first = 0; first < planes; first += batch) {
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
            }
        }
    }
}

static void make_canonical(real *y, int64_t count) {
    for (int64_t i = 0; i < count; i++) y[i] = real_canonical(y[i]);
}

/* `whole` is the array that the indices point into. Scattering adds in their order, from +0. */
static void gather_or_scatter(const node *it, const shape *whole, int64_t count,
                              const char *indices, const real *x, real *y) {
    int64_t axis = it->axes.first, inner = product_of(whole, axis + 1, whole->rank);
    for (int64_t slab = 0; slab < product_of(whole, 0, axis); slab++) {
        for (int64_t i = 0, index = 0; i < count; i++) {
            memcpy(&index, indices + i * (int64_t)sizeof index, sizeof index);
            int64_t listed = (slab * count + i) * inner,
                    placed = (slab * whole->sizes[axis] + index) * inner;
            if (it->op == ISOBIT_OP_GATHER)
                memcpy(y + listed, x + placed, (size_t)inner * sizeof *y);
            for (int64_t l = 0; it->op == ISOBIT_OP_SCATTER && l < inner; l++)
                y[placed + l] += x[listed + l];
        }
    }
}

void TYPED(isobit_plain_node)(const node *it, const node *first, const node *second, const void *a,
                              const void *b, void *result) {
    bool adds = it->op == ISOBIT_OP_FOLD || it->op == ISOBIT_OP_SCATTER;
    if (adds || (it->op == ISOBIT_OP_UNFOLD && (it->window.padding[0] || it->window.padding[1])))
        fill(result, it->count, real_canonical((real)it->number));
    switch (it->op) {
    case ISOBIT_OP_PERMUTE: permute(it, &first->shape, a, result); break;
    case ISOBIT_OP_SLICE:
    case ISOBIT_OP_PAD: slice_or_pad(it, first, a, result); break;
    case ISOBIT_OP_UNFOLD:
        fold_or_unfold(&it->window, &first->shape, (real *)a, result, false);
        break;
    case ISOBIT_OP_FOLD: fold_or_unfold(&it->window, &it->shape, result, (real *)a, true); break;
    case ISOBIT_OP_GATHER: gather_or_scatter(it, &first->shape, second->count, b, a, result); break;
    case ISOBIT_OP_SCATTER: gather_or_scatter(it, &it->shape, second->count, b, a, result); break;
    default: elementwise(it, first, second ? second : first, a, second ? b : a, result);
    }
    if (adds) make_canonical(result, it->count);
}
