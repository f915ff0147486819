/* Small square windows over one plane each, read in place. A vector of columns slides down the
 * plane, and each row that it loads goes into all the results that need it. */
#define ANY_FMA_FORM

#include <string.h>

#include "backends/simd/window/routes.h"

enum { LARGEST = 7, MOST_PIXELS = 1 << 18, EPILOGUE_RESULTS = 2048 };
enum { MARGIN = 2 * LANES + 2 * LARGEST }; /* of what is loaded beside a plane, and masked out */

/* The gradient by x at a stride of 1 is a product too. Its taps go up and to the left, and each is
 * rounded before it is added. */
typedef enum form_kind { PRODUCT, MAXIMUM, GRADIENT } form_kind;

INLINE void load_taps(int size, int stride, const real *row, const vmask *inside, vec fill,
                      vec *taps) {
    UNROLL(t, size) {
        const real *pair = row + t / 2 * 2;
        vec loaded = stride == 1 ? vload(row + t)
                     : t % 2     ? vodd(vload(pair), vload(pair + LANES))
                                 : veven(vload(pair), vload(pair + LANES));
        taps[t] = vselect(inside[t], loaded, fill);
    }
}

/* chains[a] is the result that started `a` steps ago. */
INLINE void add_row(form_kind kind, int size, int stride, int64_t s, const vec *taps,
                    const real *weights, vec *chains) {
    const bool is_max = kind == MAXIMUM;
    vec peak = taps[0];
    if (is_max)
        UNROLL(t, size - 1) peak = maximum(peak, taps[t + 1]);
    UNROLL(a, (size + stride - 1) / stride) {
        const int64_t down = a * stride + s;
        if (down < size && is_max) chains[a] = down ? maximum(chains[a], peak) : peak;
        if (down < size && kind == PRODUCT)
            UNROLL(t, size) chains[a] = vfma(vsplat(weights[down * size + t]), taps[t], chains[a]);
        if (down < size && kind == GRADIENT)
            UNROLL(t, size) chains[a] += vsplat(weights[down * size + t]) * taps[size - 1 - t];
    }
}

/* Fetches from `ahead` on as much as it reads. */
INLINE void slide(form_kind kind, int size, int stride, const isobit_window_call *call,
                  const real *x, const real *ahead, int64_t output, real *y) {
    const bool is_max = kind == MAXIMUM;
    const int live = (size + stride - 1) / stride;
    const int64_t height = call->height, width = call->width, rows = call->rows,
                  columns = call->columns, top = call->window.padding[0];
    const vec fill = NUMBER(is_max ? -INFINITY : 0);
    const vec bias = vsplat(call->bias ? ((const real *)call->bias)[output] : (real)-0.0);
    const int64_t up = kind == GRADIENT ? -1 : 1;
    if (up < 0) x += (height - 1) * width, y += (rows - 1) * columns;
    real weights[LARGEST * LARGEST];
    if (!is_max)
        UNROLL(i, size)
            UNROLL(t, size) {
                weights[i * size + t] =
                    ((const real *)call->weights)[(output * size + i) * size + t];
            }
    for (int64_t j = 0; j < columns; j += LANES) {
        const int64_t left = j * stride - call->window.padding[1];
        vmask inside[LARGEST];
        vec chains[LARGEST] = {0}, column = vlane_numbers() * NUMBER(stride) + NUMBER(left);
        UNROLL(t, size) {
            inside[t] = (column >= NUMBER(-t)) & (column < NUMBER(width - t));
        }
        KEEP_ROLLED
        for (int64_t step = 0; step < rows + live - 1; step++, ahead += stride * stride * LANES) {
            UNROLL_BY(i, stride * stride * LANES, LINE) __builtin_prefetch(ahead + i, 0, 2);
            UNROLL(a, live - 1) chains[live - 1 - a] = chains[live - 2 - a];
            chains[0] = vzero();
            UNROLL(s, stride) {
                const int64_t row = step * stride + s - top;
                vec taps[LARGEST];
                if ((uint64_t)row < (uint64_t)height)
                    load_taps(size, stride, x + up * row * width + left, inside, fill, taps);
                else
                    UNROLL(t, size) taps[t] = fill;
                add_row(kind, size, stride, s, taps, weights, chains);
            }
            vec result = chains[live - 1];
            if (kind == PRODUCT) result += bias;
            if (step >= live - 1)
                store_some(y + up * (step - live + 1) * columns + j, vcanonical(result),
                           columns - j);
        }
    }
}

typedef void plane_fn(const isobit_window_call *call, const real *x, const real *ahead,
                      int64_t output, real *y);

/* Kind, size and stride. */
/* clang-format off */
#define FORMS(X) \
    X(PRODUCT, 3, 1) X(PRODUCT, 3, 2) X(PRODUCT, 5, 1) X(PRODUCT, 5, 2) X(PRODUCT, 7, 1) \
    X(MAXIMUM, 2, 2) X(MAXIMUM, 3, 1) X(MAXIMUM, 3, 2) X(GRADIENT, 3, 1) X(GRADIENT, 5, 1)
/* clang-format on */

#define DEFINE_FORM(kind, size, stride)                                                            \
    static void slide_##kind##_##size##_##stride(const isobit_window_call *call, const real *x,    \
                                                 const real *ahead, int64_t output, real *y) {     \
        slide(kind, size, stride, call, x, ahead, output, y);                                      \
    }
FORMS(DEFINE_FORM)

#define MATCH_FORM(kind, side, step)                                                               \
    if (own == (kind) && window->size[0] == (side) && window->stride[0] == (step))                 \
        return slide_##kind##_##side##_##step;
static plane_fn *form_of(const isobit_window_call *call) {
    const isobit_window *window = &call->window;
    const form_kind own = call->by_x ? GRADIENT : call->weights ? PRODUCT : MAXIMUM;
    FORMS(MATCH_FORM)
    return NULL;
}

bool suits_depthwise(const isobit_window_call *call) {
    const isobit_window *it = &call->window;
    return call->channels == call->groups && call->outputs <= (call->by_x ? 1 : 2) * call->groups &&
           it->padding[0] < it->size[0] && (call->weights || call->pooling == ISOBIT_POOLING_MAX) &&
           it->size[0] == it->size[1] && it->stride[0] == it->stride[1] && it->dilation[0] == 1 &&
           it->dilation[1] == 1 && it->padding[1] < it->size[1] && call->height && call->width &&
           call->height * call->width <= MOST_PIXELS && form_of(call);
}

typedef struct job {
    const isobit_window_call *given;
    isobit_window_call call;     /* for a gradient, the product that it amounts to */
    int64_t planes, task_planes; /* of y */
} job;

/* A plane near an end of x is copied, so that its margins can be read. */
static void run_planes(const void *given, int64_t task, isobit_worker *worker) {
    const job *it = given;
    const isobit_window_call *call = &it->call;
    plane_fn *run = form_of(call);
    const int64_t pixels = call->height * call->width, results = call->rows * call->columns;
    const int64_t all = call->images * call->channels * pixels, work = isobit_window_terms(call);
    const int64_t first = task * it->task_planes,
                  end = isobit_min(first + it->task_planes, it->planes);
    const int doubled = call->outputs > call->channels;
    int64_t output = first % call->outputs, finished = first;
    for (int64_t plane = first; plane < end && isobit_advance(worker, results * work); plane++) {
        const int64_t at = (plane >> doubled) * pixels;
        const real *x = (const real *)call->x + at, *ahead = x + isobit_max(pixels, 32 * LINE);
        if (at < MARGIN || at + pixels + MARGIN > all)
            x = memcpy((real *)worker->scratch + MARGIN, x, (size_t)pixels * sizeof *x);
        run(call, x, ahead, output, (real *)call->y + plane * results);
        if (++output == call->outputs) output = 0;
        if (plane + 1 < end && (plane + 1 - finished) * results < EPILOGUE_RESULTS) continue;
        if (call->by_x)
            restore_strong_zeros(it->given, true, finished * results, (plane + 1) * results,
                                 worker);
        if (call->epilogue.run)
            call->epilogue.run(call->epilogue.user, finished * results, (plane + 1) * results);
        finished = plane + 1;
    }
}

isobit_status run_depthwise(const isobit_window_call *call, isobit_context *context) {
    job it = {call, *call, call->images * call->outputs, 0};
    if (call->by_x) {
        it.call.x = call->y, it.call.height = call->rows, it.call.width = call->columns;
        it.call.y = call->by_x, it.call.rows = call->height, it.call.columns = call->width;
        for (int axis = 0; axis < 2; axis++)
            it.call.window.padding[axis] = call->window.size[axis] - 1 - call->window.padding[axis];
    }
    int64_t threads = threads_for_product(call, context);
    it.task_planes = isobit_divide_up(it.planes, threads == 1 ? 1 : 4 * threads);
    return isobit_run_tasks(context, run_planes, &it, isobit_divide_up(it.planes, it.task_planes),
                            threads,
                            (it.call.height * it.call.width + 2 * MARGIN) * (int64_t)sizeof(real));
}
