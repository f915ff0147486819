/* Cuts the operations of isobit/vector.h into tasks. */
#include "linalg/vector/operations.h"

/* What a thread must have to pay for itself, and the most that a task takes between reports. */
#define BYTES_PER_THREAD 65536.0
#define MOST_TASK_ELEMENTS (INT64_C(1) << 22)

/* These fix the bits of a Hermitian product past ONE_PIECE_ORDER. Each piece of columns has its own
 * sums, which are added in order. */
enum { NARROWEST_PIECE = 64, MOST_PIECES = 16 };

static int64_t threads_for(const linalg_run *run, double elements) {
    return useful_threads(run, elements * sizeof(element), BYTES_PER_THREAD);
}

typedef struct pieces {
    const void *args;
    int64_t length;
} pieces;

static void operate_on_piece(linalg_run *run, const void *given, int64_t task) {
    const pieces *job = given;
    isobit_vector_args piece = *(const isobit_vector_args *)job->args;
    const int64_t first = task * job->length;
    piece.n = isobit_min(job->length, piece.n - first);
    if (piece.x.data) piece.x.data = element_at(piece.x, first);
    piece.y.data = element_at(piece.y, first);
    operate_on_vectors(KERNEL(run, isobit_vector_operations)(), &piece);
    advance(run, piece.n);
}

linalg_task_fn COMPOSITE(isobit_vector_member);
void COMPOSITE(isobit_vector_member)(linalg_run *run, const void *given, int64_t member) {
    const isobit_vector_args *args = given;
    (void)member;
    if (!may_be_shared(args->operation) || args->n == 0) {
        operate_on_vectors(KERNEL(run, isobit_vector_operations)(), args);
        return;
    }
    const bool in_order =
        !args->y.increment || (args->operation == ISOBIT_VECTOR_TRANSFORM && !args->x.increment);
    const int64_t threads = in_order ? 1 : threads_for(run, (double)args->n);
    const int64_t share = isobit_round_up(isobit_divide_up(args->n, threads), ISOBIT_CACHE_LINE);
    const pieces job = {args, isobit_min(share, MOST_TASK_ELEMENTS)};
    run_tasks(run, operate_on_piece, &job, isobit_divide_up(args->n, job.length), threads);
}

static element *take_workspace(linalg_run *run, const isobit_matrix_vector_args *args) {
    return TAKE(run, element, args->rows + args->columns);
}

static void update_piece(linalg_run *run, const void *given, int64_t task) {
    const pieces *job = given;
    const isobit_matrix_vector_args *args = job->args;
    const int64_t first = task * job->length, end = isobit_min(first + job->length, args->columns);
    KERNEL(run, isobit_update_columns)(args, first, end, take_workspace(run, args));
    advance(run, (end - first) * args->rows / (args->triangle ? 2 : 1));
}

static void update(linalg_run *run, const isobit_matrix_vector_args *args) {
    const int64_t threads = threads_for(run, stored_elements(args));
    const int64_t tasks = threads > 1 && args->triangle ? 8 * threads : threads;
    const pieces job = {args, isobit_min(isobit_divide_up(args->columns, tasks),
                                         isobit_divide_up(MOST_TASK_ELEMENTS, args->rows))};
    run_tasks(run, update_piece, &job, isobit_divide_up(args->columns, job.length), threads);
}

#if ISOBIT_IS_COMPLEX
DECLARE_REAL_KERNEL(void, isobit_add_scaled, int64_t n, real alpha, const real *x, real *y);
#endif

typedef struct hermitian_job {
    const isobit_matrix_vector_args *args;
    int64_t width;
    const element *x;
    matrix sums;
} hermitian_job;

static void sum_piece(linalg_run *run, const void *given, int64_t task) {
    const hermitian_job *job = given;
    const int64_t n = job->args->rows, first = task * job->width;
    const int64_t end = isobit_min(first + job->width, n);
    KERNEL(run, isobit_sum_hermitian_columns)
    (job->args, first, end, job->x, COLUMN(job->sums, task));
    advance(run, (end - first) * (n - (first + end) / 2));
}

static void multiply_hermitian(linalg_run *run, const isobit_matrix_vector_args *args) {
    const int64_t n = args->rows;
    const int64_t width = isobit_round_up(isobit_divide_up(n, MOST_PIECES), NARROWEST_PIECE);
    const element *x = KERNEL(run, isobit_begin_product)(args, TAKE(run, element, n));
    const hermitian_job job = {args, width, x, take_matrix(run, n, isobit_divide_up(n, width))};
    run_tasks(run, sum_piece, &job, job.sums.columns, threads_for(run, stored_elements(args)));
    const real_matrix parts = parts_of(job.sums);
    for (int64_t piece = 1; piece < parts.columns; piece++) {
        const int64_t untouched = piece * width * PARTS;
        const int64_t top = args->triangle == ISOBIT_PART_LOWER ? untouched : 0;
        REAL_KERNEL(run, isobit_add_scaled)
        (parts.rows - untouched, 1, &AT(parts, top, piece), &AT(parts, top, 0));
    }
    KERNEL(run, isobit_end_product)(args, job.sums.data);
}

linalg_task_fn COMPOSITE(isobit_matrix_vector_member);
void COMPOSITE(isobit_matrix_vector_member)(linalg_run *run, const void *given, int64_t member) {
    const isobit_matrix_vector_args *args = given;
    (void)member;
    if (is_update(args->operation)) {
        if (args->rows && args->columns) update(run, args);
    } else if (args->operation == ISOBIT_HERMITIAN_PRODUCT && args->rows > ONE_PIECE_ORDER &&
               args->storage != ISOBIT_STORED_BAND && *(const element *)args->alpha != 0) {
        multiply_hermitian(run, args);
    } else {
        KERNEL(run, isobit_operate_on_matrix)(args, take_workspace(run, args));
    }
}
