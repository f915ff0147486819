#include "linalg/eigh/back_transform.h"

#include "linalg/vectors.h"

#define WORK_PER_THREAD 5e4

typedef struct transform {
    matrix a;
    const element *tau;
    reflector_bundle *bundles;
    int64_t count;
    matrix vectors;
} transform;

/* The last bundle is filled up with reflectors that do nothing. */
static void load_bundle(linalg_run *run, const void *given, int64_t index) {
    const transform *it = given;
    const matrix a = it->a;
    const int64_t first = index * BUNDLE, count = isobit_min(BUNDLE, a.rows - 1 - first);
    reflector_bundle *bundle = &it->bundles[index];
    bundle->top = first + 1;
    for (int64_t s = 0; s < count; s++) {
        element *v = COLUMN(a, first + s);
        const int64_t head = bundle->top + s;
        for (int64_t i = bundle->top; i < head; i++) v[i] = 0;
        v[head] = 1;
        bundle->v[s] = v, bundle->minus_tau[s] = -it->tau[first + s];
        inner_products(run, BLOCK(a, head, first, a.rows - head, s), v + head, bundle->overlaps[s]);
    }
    for (int64_t s = count; s < BUNDLE; s++) {
        bundle->v[s] = bundle->v[0], bundle->minus_tau[s] = 0;
        for (int64_t r = 0; r < BUNDLE; r++) bundle->overlaps[s][r] = 0;
    }
}

static void transform_strip(linalg_run *run, const void *given, int64_t task) {
    const transform *it = given;
    const int64_t n = it->a.rows, first = task * STRIP_COLUMNS;
    const int64_t width = isobit_min(STRIP_COLUMNS, it->vectors.columns - first);
    KERNEL(run, isobit_transform_strip)
    (it->bundles, it->count, BLOCK(it->vectors, 0, first, n, width),
     take_bytes(run, n * STRIP_BYTES));
    for (int64_t j = first; j < first + width; j++) fix_phase(run, n, COLUMN(it->vectors, j));
    advance(run, n * n * width);
}

void transform_back(linalg_run *run, matrix a, const element *tau, matrix vectors) {
    const workspace_mark mark = run->workspace;
    const int64_t count = isobit_divide_up(a.rows - 1, BUNDLE);
    const transform it = {a, tau, TAKE(run, reflector_bundle, count), count, vectors};
    const double square = (double)a.rows * (double)a.rows;
    run_tasks(run, load_bundle, &it, count, useful_threads(run, square, WORK_PER_THREAD));
    run_tasks(run, transform_strip, &it, isobit_divide_up(vectors.columns, STRIP_COLUMNS),
              useful_threads(run, square * (double)vectors.columns, WORK_PER_THREAD));
    release(run, mark);
}
