/* A column meets the same reflectors in the same order however the strips are scheduled. */
#include "linalg/qr/strips.h"

#include "linalg/qr/blocks.h"

#define WORK_PER_THREAD (1e5 / (PARTS * PARTS))
enum { SHARED_PANEL = 32 }; /* reflectors, between which threads meet */

typedef struct strip_job {
    bool adjoint;
    matrix v;
    const element *tau;
    matrix c;
    int64_t per_task; /* columns */
} strip_job;

static matrix strip_at(matrix a, int64_t first) {
    return BLOCK(a, 0, first, a.rows, isobit_min(STRIP, a.columns - first));
}

static void reflect_strips(linalg_run *run, const void *given, int64_t task) {
    const strip_job *job = given;
    const int64_t end = isobit_min((task + 1) * job->per_task, job->c.columns);
    for (int64_t j = task * job->per_task; j < end; j += STRIP) {
        const matrix strip = strip_at(job->c, j);
        KERNEL(run, isobit_reflect_strip)(job->adjoint, &job->v, job->tau, &strip);
        advance(run, (2 * job->v.rows - job->v.columns) * job->v.columns * STRIP);
    }
}

static int64_t threads_for(linalg_run *run, int64_t reflectors, matrix c) {
    return useful_threads(run, (double)(c.rows * reflectors) * (double)c.columns, WORK_PER_THREAD);
}

void apply_in_strips(linalg_run *run, bool adjoint, matrix v, const element *tau, matrix c) {
    if (v.columns == 0 || c.columns == 0) return;
    const int64_t threads = threads_for(run, v.columns, c);
    const strip_job job = {adjoint, v, tau, c,
                           isobit_round_up(isobit_divide_up(c.columns, threads), STRIP)};
    run_tasks(run, reflect_strips, &job, isobit_divide_up(c.columns, job.per_task), threads);
}

/* One thread takes all as one panel, and so transposes each strip once. */
static int64_t panel_width(linalg_run *run, matrix a) {
    return threads_for(run, SHARED_PANEL, a) > 1 ? SHARED_PANEL : isobit_round_up(a.columns, STRIP);
}

void form_in_strips(linalg_run *run, matrix a, int64_t count, const element *tau) {
    const int64_t formed = isobit_min(isobit_round_up(count, STRIP), a.columns),
                  width = panel_width(run, a);
    for (int64_t k = (count - 1) / width * width; k >= 0; k -= width) {
        const int64_t own = isobit_min(width, formed - k);
        const matrix panel = BLOCK(a, k, k, a.rows - k, own);
        matrix v = BLOCK(panel, 0, 0, panel.rows, isobit_min(width, count - k));
        apply_in_strips(run, false, v, tau + k,
                        BLOCK(a, k, k + own, a.rows - k, a.columns - k - own));
        for (int64_t j = (own - 1) / STRIP * STRIP; j >= 0; j -= STRIP) {
            const matrix strip = strip_at(panel, j);
            v.columns = isobit_min(v.columns, j + STRIP);
            KERNEL(run, isobit_form_strip)(&v, tau + k, j, &strip);
            advance(run, (2 * v.rows - v.columns) * v.columns * STRIP);
        }
        if (k) set_diagonal_matrix(BLOCK(a, 0, k, k, own), 0);
    }
}

void factor_in_strips(linalg_run *run, matrix a, element *tau) {
    const int64_t count = isobit_min(a.rows, a.columns), width = panel_width(run, a);
    const int64_t factored = isobit_min(isobit_round_up(count, STRIP), a.columns);
    for (int64_t k = 0; k < count; k += width) {
        const int64_t own = isobit_min(width, factored - k);
        const matrix panel = BLOCK(a, k, k, a.rows - k, own);
        for (int64_t j = 0; j < own; j += STRIP) {
            const matrix strip = strip_at(panel, j);
            apply_in_strips(run, true, BLOCK(panel, 0, 0, panel.rows, j), tau + k, strip);
            factor_by_columns(run, BLOCK(strip, j, 0, strip.rows - j, strip.columns), tau + k + j);
        }
        apply_in_strips(run, true, BLOCK(panel, 0, 0, panel.rows, isobit_min(own, count - k)),
                        tau + k, BLOCK(a, k, k + own, a.rows - k, a.columns - k - own));
    }
}
