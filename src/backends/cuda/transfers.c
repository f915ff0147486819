/* Brings a call's host arrays to the device, and its results back. */
#include <string.h>

#include "backends/cuda/allocation.h"
#include "dense/product.h"
#include "runtime/system.h"

static bool is_used_in_place(isobit_cuda_job *job, const void *data, int64_t alignment) {
    if (!isobit_is_resident(data)) return false;
    if ((uintptr_t)data % (uintptr_t)alignment)
        isobit_cuda_fail(job, ISOBIT_ERROR_ARGUMENT,
                         "an array on the GPU is not aligned to the size of its elements");
    return true;
}

static int64_t span_of(const isobit_view *view) { return (int64_t)(view->end - view->begin); }

/* Whether its span holds its elements and nothing else. An axis that repeats counts once. */
static bool is_dense(const isobit_view *view) {
    isobit_view once = *view;
    if (!view->strides.row) once.rows = 1;
    if (!view->strides.column) once.columns = 1;
    if (!view->strides.batch) once.batch = 1;
    return !isobit_view_may_repeat(&once) &&
           once.rows * once.columns * once.batch * view->element_size == span_of(view);
}

static void move_view(isobit_view *view, const char *first) {
    view->data = first ? first + (view->data - isobit_view_first(view)) : NULL;
    view->end = (uintptr_t)first + (uintptr_t)span_of(view);
    view->begin = (uintptr_t)first;
}

static void transpose(isobit_view *view) {
    int64_t rows = view->rows;
    view->rows = view->columns, view->columns = rows;
    view->strides = isobit_transposed(view->strides);
}

static bool lies_by_columns(const isobit_view *view) {
    return view->rows > 1 &&
           (view->columns == 1 || isobit_abs(view->strides.row) < isobit_abs(view->strides.column));
}

/* Moves a measured host view to the device, with its gaps closed unless it is `whole`. */
static isobit_cuda_allocation *upload(isobit_cuda_job *job, isobit_view *view, bool whole) {
    isobit_view original = *view;
    isobit_cuda_allocation *staging = whole ? NULL : isobit_cuda_allocate(job, 0);
    if (staging) {
        staging->on_host = isobit_copy_view(view);
        if (!staging->on_host)
            isobit_cuda_fail(job, ISOBIT_ERROR_MEMORY, "no memory for its workspace");
        isobit_measure_view(view, "a copy");
    }
    isobit_cuda_allocation *it = isobit_cuda_allocate(job, span_of(view));
    if (it) {
        it->input = original;
        isobit_cuda_copy(job, it->on_device, isobit_view_first(view), it->bytes);
    }
    move_view(view, it ? it->on_device : NULL);
    return it;
}

void isobit_cuda_input_view(isobit_cuda_job *job, isobit_view *view) {
    isobit_measure_view(view, "an input");
    if (is_used_in_place(job, view->data, view->element_size)) return;
    bool turned = lies_by_columns(view);
    if (turned) transpose(view);
    upload(job, view, is_dense(view));
    if (turned) transpose(view);
}

void isobit_cuda_output_view(isobit_cuda_job *job, isobit_view *view, bool keep, int64_t low,
                             int64_t high) {
    isobit_measure_view(view, "an output");
    if (is_used_in_place(job, view->data, view->element_size)) return;
    bool turned = lies_by_columns(view);
    bool whole = is_dense(view) && low <= 1 - view->rows && high >= view->columns - 1;
    if (turned) transpose(view);
    isobit_view original = *view;
    isobit_cuda_allocation *it = NULL;
    if (keep) {
        it = upload(job, view, whole);
    } else {
        if (!whole) view->strides = (isobit_strides){view->columns, 1, view->rows * view->columns};
        isobit_measure_view(view, "an output");
        it = isobit_cuda_allocate(job, span_of(view));
        move_view(view, it ? it->on_device : NULL);
    }
    if (it) {
        it->output = original, it->gathered = !whole;
        it->low = turned ? -high : low, it->high = turned ? -low : high;
    }
    if (turned) transpose(view);
}

static isobit_view as_bytes(const void *data, int64_t bytes) {
    return (isobit_view){data, 1, 1, bytes, 1, {0, 1, 0}, 0, 0};
}

const void *isobit_cuda_input(isobit_cuda_job *job, const void *data, int64_t bytes,
                              int64_t alignment) {
    if (!data || !bytes || is_used_in_place(job, data, alignment)) return bytes ? data : NULL;
    isobit_view view = as_bytes(data, bytes);
    isobit_cuda_input_view(job, &view);
    return view.data;
}

void *isobit_cuda_output(isobit_cuda_job *job, void *data, int64_t bytes, int64_t alignment) {
    if (!data || !bytes || is_used_in_place(job, data, alignment)) return bytes ? data : NULL;
    isobit_view view = as_bytes(data, bytes);
    isobit_cuda_output_view(job, &view, false, -ISOBIT_UNBOUNDED, ISOBIT_UNBOUNDED);
    return (void *)view.data;
}

/* A copy that fails half-way must not have touched an input, which the next backend will read. */
static bool needs_staging(const isobit_cuda_job *job, const isobit_cuda_allocation *it) {
    for (const isobit_cuda_allocation *other = job->allocations; other; other = other->next)
        if (other->input.data && other->input.begin < it->output.end &&
            it->output.begin < other->input.end)
            return true;
    return it->gathered;
}

static void scatter(const isobit_cuda_allocation *it) {
    const isobit_view *to = &it->output;
    int64_t size = to->element_size, step = to->strides.column;
    const char *from = it->on_host;
    for (int64_t member = 0; member < to->batch; member++) {
        for (int64_t i = 0; i < to->rows; i++, from += size * to->columns) {
            char *row =
                (char *)to->data + size * (member * to->strides.batch + i * to->strides.row);
            int64_t first = isobit_max(0, i + it->low);
            int64_t end = isobit_min(to->columns, i + it->high + 1);
            int64_t stretch = step == 1 ? end - first : 1;
            for (int64_t j = first; j < end; j += stretch)
                memcpy(row + size * j * step, from + size * j, (size_t)(size * stretch));
        }
    }
}

void isobit_cuda_download_outputs(isobit_cuda_job *job) {
    bool any = false;
    for (isobit_cuda_allocation *it = job->allocations; it; it = it->next) {
        any |= it->output.data != NULL;
        if (!it->output.data || job->status || !needs_staging(job, it)) continue;
        it->on_host = isobit_allocate(it->bytes);
        if (!it->on_host) isobit_cuda_fail(job, ISOBIT_ERROR_MEMORY, "no memory for its workspace");
    }
    if (!any || !isobit_cuda_sync(job)) return;
    for (isobit_cuda_allocation *it = job->allocations; it; it = it->next)
        if (it->output.data)
            isobit_cuda_copy(job,
                             it->on_host ? it->on_host : (char *)isobit_view_first(&it->output),
                             it->on_device, it->bytes);
    if (!isobit_cuda_sync(job)) return;
    for (isobit_cuda_allocation *it = job->allocations; it; it = it->next) {
        if (!it->output.data || !it->on_host) continue;
        if (it->gathered)
            scatter(it);
        else
            memcpy((char *)isobit_view_first(&it->output), it->on_host, (size_t)it->bytes);
    }
}
