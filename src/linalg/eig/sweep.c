/* The small-bulge multishift sweep of Braman, Byers and Mathias. While the rest of the matrix takes
 * the reflectors of one stage, one task already runs the next. */
#include "linalg/eig/sweep.h"

/* These fix the bits. */
#define CHAIN_BULGES 16
#define STAGE_STEPS 40

#define TASK_LENGTH 192 /* rows or columns: whole strips on every instruction set */
#define WORK_PER_THREAD 2e5

typedef struct stage_job {
    matrix h;
    chain_stage stage, next; /* which has no bulges after the last stage */
    matrix near, far, above, z;
} stage_job;

static int64_t count_tasks(int64_t length) { return isobit_divide_up(length, TASK_LENGTH); }

static void finish_stage(linalg_run *run, const void *given, int64_t task) {
    const stage_job *job = given;
    if (task-- == 0) {
        if (job->near.columns) apply_chain(run, &job->stage, ISOBIT_LEFT, job->near);
        if (job->next.bulges) chase_chain(run, &job->next, job->h);
        return;
    }
    if (task < count_tasks(job->far.columns)) {
        int64_t at = task * TASK_LENGTH, length = isobit_min(TASK_LENGTH, job->far.columns - at);
        apply_chain(run, &job->stage, ISOBIT_LEFT, BLOCK(job->far, 0, at, job->far.rows, length));
        return;
    }
    task -= count_tasks(job->far.columns);
    const bool is_z = task < count_tasks(job->z.rows);
    const matrix c = is_z ? job->z : job->above;
    int64_t at = (is_z ? task : task - count_tasks(job->z.rows)) * TASK_LENGTH;
    apply_chain(run, &job->stage, ISOBIT_RIGHT,
                BLOCK(c, at, 0, isobit_min(TASK_LENGTH, c.rows - at), c.columns));
}

static matrix columns_between(matrix h, span rows, int64_t start, int64_t end) {
    return BLOCK(h, rows.start, start < end ? start : 0, rows.end - rows.start, end - start);
}

static void run_stage(linalg_run *run, const schur_problem *p, stage_job *job) {
    const span active = job->stage.active, window = stage_window(&job->stage);
    const int64_t reach = job->next.bulges ? stage_window(&job->next).end : window.end;
    job->near = columns_between(p->h, window, window.end, reach);
    job->far = columns_between(p->h, window, reach, end_of_kept_columns(p, active));
    job->above = columns_between(p->h, (span){first_kept_row(p, active), window.start},
                                 window.start, window.end);
    job->z = columns_between(p->z, (span){0, p->z.rows}, window.start, window.end);
    int64_t tasks =
        1 + count_tasks(job->far.columns) + count_tasks(job->z.rows) + count_tasks(job->above.rows);
    int64_t work = (2 * BULGE_ROWS - 1) * job->stage.bulges * job->stage.steps *
                   (job->far.columns + job->z.rows + job->above.rows);
    run_tasks(run, finish_stage, job, tasks, useful_threads(run, (double)work, WORK_PER_THREAD));
    advance(run, work);
}

void sweep_bulges(linalg_run *run, const schur_problem *p, span active, const bulge_shifts *shifts,
                  int64_t count) {
    const workspace_mark mark = run->workspace;
    const int64_t chains = isobit_divide_up(count, CHAIN_BULGES);
    short_reflector *one = TAKE(run, short_reflector, CHAIN_BULGES * STAGE_STEPS);
    short_reflector *other = TAKE(run, short_reflector, CHAIN_BULGES * STAGE_STEPS);
    for (int64_t chain = 0; chain < chains; chain++) {
        int64_t first = chain * count / chains, bulges = (chain + 1) * count / chains - first;
        stage_job job = {.h = p->h,
                         .next = {active, bulges, STAGE_STEPS, active.start, shifts + first, one}};
        chase_chain(run, &job.next, p->h);
        while (job.next.bulges) {
            job.stage = job.next;
            job.next.lead += STAGE_STEPS;
            job.next.reflectors = job.stage.reflectors == one ? other : one;
            if (bulge_steps(&job.next, bulges - 1).start == active.end - 1) job.next.bulges = 0;
            run_stage(run, p, &job);
        }
    }
    release(run, mark);
}
