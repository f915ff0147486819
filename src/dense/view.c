#include "dense/view.h"

#include <string.h>

#include "numerics/unroll.h"
#include "runtime/error.h"
#include "runtime/sizes.h"
#include "runtime/system.h"

/* Elements that one axis may span: above any address space, and low enough that sums of three such
 * spans, in bytes, cannot overflow. */
#define MAX_REACH (INT64_C(1) << 56)

static inline bool extend(int64_t count, int64_t stride, int64_t *below, int64_t *above) {
    int64_t reach = 0;
    if (__builtin_mul_overflow(count - 1, stride, &reach) || reach > MAX_REACH ||
        reach < -MAX_REACH)
        return false;
    *below += isobit_min(reach, 0);
    *above += isobit_max(reach, 0);
    return true;
}

isobit_status isobit_measure_view(isobit_view *view, const char *name) {
    uintptr_t address = (uintptr_t)view->data;
    if (!address) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "%s is a null pointer", name);
    int64_t below = 0, above = 1;
    if (!extend(view->rows, view->strides.row, &below, &above) ||
        !extend(view->columns, view->strides.column, &below, &above) ||
        !extend(view->batch, view->strides.batch, &below, &above) ||
        __builtin_add_overflow(address, below * view->element_size, &view->begin) ||
        __builtin_add_overflow(address, above * view->element_size, &view->end))
        return ISOBIT_FAIL(ISOBIT_ERROR_LIMIT,
                           "the sizes and strides of %s overflow the address space", name);
    return ISOBIT_OK;
}

isobit_status isobit_locate_view(const isobit_view *view, const char *name, isobit_place *place) {
    if (!isobit_is_resident(view->data)) return ISOBIT_OK; /* its gaps may hold anything */
    isobit_extent span = {name, isobit_view_first(view), (int64_t)(view->end - view->begin)};
    return isobit_locate(&span, 1, place);
}

typedef struct axis {
    int64_t count, step;
} axis;

static inline axis make_axis(int64_t count, int64_t stride) {
    return (axis){count, count > 1 ? isobit_abs(stride) : 0};
}

static inline void order(axis *inner, axis *outer) {
    if (inner->step <= outer->step) return;
    axis swapped = *inner;
    *inner = *outer;
    *outer = swapped;
}

static inline void sort_axes(const isobit_view *view, axis axes[3]) {
    axes[0] = make_axis(view->batch, view->strides.batch);
    axes[1] = make_axis(view->columns, view->strides.column);
    axes[2] = make_axis(view->rows, view->strides.row);
    order(&axes[1], &axes[2]);
    order(&axes[0], &axes[1]);
    order(&axes[1], &axes[2]);
}

static inline int64_t reach_of(axis along) { return (along.count - 1) * along.step; }

bool isobit_view_may_repeat(const isobit_view *view) {
    axis axes[3];
    sort_axes(view, axes);
    int64_t reach = 0;
    for (int i = 0; i < 3; i++) {
        if (axes[i].count > 1 && axes[i].step <= reach) return true;
        reach += reach_of(axes[i]);
    }
    return false;
}

/* The length of the window, modulo `period` elements, that holds all of a view. */
static int64_t window(const axis axes[3], int64_t period) {
    int64_t length = 1;
    for (int i = 0; i < 3; i++)
        if (axes[i].step % period) length += reach_of(axes[i]);
    return length;
}

/* Blocks of one matrix interleave, but lie in different windows modulo its leading dimension. */
bool isobit_views_may_overlap(const isobit_view *x, const isobit_view *y) {
    if (x->end <= y->begin || y->end <= x->begin) return false;
    if ((y->begin - x->begin) % (uintptr_t)x->element_size) return true;
    axis axes[2][3];
    sort_axes(x, axes[0]);
    sort_axes(y, axes[1]);
    int64_t distance = (int64_t)(y->begin - x->begin) / x->element_size;
    for (int i = 0; i < 6; i++) {
        int64_t period = axes[i / 3][i % 3].step;
        if (period < 2) continue;
        int64_t shift = (distance % period + period) % period;
        if (shift >= window(axes[0], period) && shift + window(axes[1], period) <= period)
            return false;
    }
    return true;
}

void *isobit_copy_view(isobit_view *view) {
    isobit_strides from = view->strides;
    int64_t size = view->element_size, bytes = 0; /* an axis that repeats is copied once */
    int64_t rows = from.row ? view->rows : 1, columns = from.column ? view->columns : 1;
    int64_t batch = from.batch ? view->batch : 1;
    if (__builtin_mul_overflow(rows, columns, &bytes) ||
        __builtin_mul_overflow(bytes, batch * size, &bytes))
        return NULL;
    char *copy = isobit_allocate(bytes), *to = copy;
    if (!copy) return NULL;
    for (int64_t member = 0; member < batch; member++)
        for (int64_t i = 0; i < rows; i++, to += columns * size)
            isobit_gather(to, view->data + size * (member * from.batch + i * from.row), from.column,
                          columns, size);
    view->data = copy;
    view->strides =
        (isobit_strides){from.row ? columns : 0, from.column != 0, from.batch ? rows * columns : 0};
    return copy;
}

INLINE void gather(char *to, const char *from, int64_t stride, int64_t count, int64_t size) {
    for (int64_t i = 0; i < count; i++)
        memcpy(to + size * i, from + size * i * stride, (size_t)size);
}

void isobit_gather(char *to, const char *from, int64_t stride, int64_t count, int64_t size) {
    if (stride == 1)
        memcpy(to, from, (size_t)(count * size));
    else if (size == 4) /* a constant size is one move */
        gather(to, from, stride, count, 4);
    else if (size == 8)
        gather(to, from, stride, count, 8);
    else
        gather(to, from, stride, count, size);
}
