/* The one kernel of linear algebra: it runs each member of a stack on this variant's kernels. */
#include "linalg/call.h"
#include "linalg/composite.h"
#include "numerics/vector/bits.h"

/* Members this small gain more from a thread each than from sharing their own products. */
#define SMALL_MEMBER_WORK 3e7
#define WORK_PER_THREAD 2e4
#define MEMBER_OVERHEAD 200 /* in multiply-adds */

static void make_canonical(real *x, int64_t count) {
    vmask any = vzero() != vzero(); /* NOLINT(misc-redundant-expression) */
    int64_t i = 0;
    /* NOLINTBEGIN(misc-redundant-expression): a NaN differs from itself */
    for (; i + LANES <= count; i += LANES) any |= vload(x + i) != vload(x + i);
    if (i < count) any |= vload_part(x + i, count - i) != vload_part(x + i, count - i);
    /* NOLINTEND(misc-redundant-expression) */
    if (lane_bits(any))
        for (i = 0; i < count; i++) x[i] = real_canonical(x[i]);
}

static void finish_output(const linalg_operand *operand, int64_t member) {
    const isobit_matrix *it = operand->matrix;
    if (!it->rows || !it->columns) return;
    int64_t parts = operand->content == ELEMENTS ? PARTS : operand->content == REALS ? 1 : 2;
    real *x = (real *)it->data + member * it->step * parts;
    if (operand->part == ISOBIT_PART_ALL && it->leading == it->rows) {
        make_canonical(x, it->rows * it->columns * parts);
        return;
    }
    for (int64_t j = 0; j < it->columns; j++) {
        int64_t first =
            operand->part == ISOBIT_PART_LOWER ? isobit_min(j + operand->unit, it->rows) : 0;
        int64_t end = operand->part == ISOBIT_PART_UPPER ? isobit_min(j + !operand->unit, it->rows)
                                                         : it->rows;
        make_canonical(x + (j * it->leading + first) * parts, (end - first) * parts);
    }
}

typedef struct stack_job {
    const linalg_call *call;
    int64_t per_task;
} stack_job;

static void run_members(linalg_run *run, const void *given, int64_t task) {
    const stack_job *job = given;
    const linalg_call *call = job->call;
    const workspace_mark mark = run->workspace;
    int64_t end = isobit_min((task + 1) * job->per_task, call->count);
    for (int64_t member = task * job->per_task; member < end; member++) {
        if (call->info) call->info[member] = 0;
        call->solve_member[ELEMENT_TYPE](run, call->args, member);
        release(run, mark);
        for (int i = 0; i < call->operand_count; i++)
            if ((call->operands[i].use & WRITTEN) && call->operands[i].content != INDICES)
                finish_output(&call->operands[i], member);
        advance(run, MEMBER_OVERHEAD);
    }
}

static void run_stack(linalg_run *run, const void *given, int64_t task) {
    const linalg_call *call = given;
    (void)task;
    if (call->count <= 1) {
        run_members(run, &(stack_job){call, 1}, 0);
        return;
    }
    int64_t threads = useful_threads(run, run->worker->context->total_work, WORK_PER_THREAD);
    if (call->work > SMALL_MEMBER_WORK && call->count < 4 * threads) threads = 1;
    stack_job job = {call, isobit_divide_up(call->count, 8 * threads)};
    run_tasks(run, run_members, &job, isobit_divide_up(call->count, job.per_task), threads);
}

isobit_kernel_fn VARIANT(isobit_linalg);
isobit_status VARIANT(isobit_linalg)(const void *given, isobit_context *context) {
    const linalg_call *call = given;
    context->total_work = (call->work + MEMBER_OVERHEAD) * (double)call->count;
    return isobit_start_linalg_run(context, OWN_ISA, run_stack, call);
}
