/* Runs a plan's fusions. Heads go down their formulas' chains; the elementwise part is this
 * backend's. */
#include "backends/fused/fused.h"

#define ELEMENTS_PER_THREAD 32768

typedef struct job {
    chain_fn *run;
    const chain *chain;
    void *const *at;
    void *result;
    int64_t count, piece;
} job;

static void run_range(const void *given, int64_t begin, int64_t end) {
    const job *it = given;
    it->run(it->chain, it->at, it->result, begin, end);
}

static void run_piece(const void *given, int64_t task, isobit_worker *worker) {
    const job *it = given;
    int64_t begin = task * it->piece, end = isobit_min(begin + it->piece, it->count);
    run_range(it, begin, end);
    isobit_advance(worker, 8 * (end - begin));
}

/* Its progress goes to the thread's callback, as a call's would. */
static isobit_status run_chain(job *it, isobit_context *context) {
    const isobit_thread_state *thread = isobit_this_thread();
    isobit_context own = {.conditions = context->conditions,
                          .scratch = it,
                          .progress = thread->progress,
                          .progress_user = thread->progress_user,
                          .total_work = 8 * (double)it->count};
    int64_t threads = isobit_useful_threads(context, (double)it->count * it->chain->link_count,
                                            ELEMENTS_PER_THREAD);
    it->piece = isobit_clamp(isobit_round_up(it->count / (4 * threads), 1024), 4096, 1 << 20);
    isobit_status status =
        isobit_run_tasks(&own, run_piece, it, isobit_divide_up(it->count, it->piece), threads, 0);
    context->threads_used = (int32_t)isobit_max(context->threads_used, own.threads_used);
    return status;
}

static isobit_status run_batch_norm(const program *it, const plan_step *own, void *const *at) {
    const int64_t *values = own->fusion->group.arguments;
    const node *last = it->nodes[own->value];
    const shape *of = &last->shape;
    return isobit_batch_norm(&(isobit_batch_norm_args){
        sizeof(isobit_batch_norm_args), it->precision, true, of->sizes[0], of->sizes[1],
        product_of(of, 2, of->rank), at[values[0]], at[values[1]], at[values[2]], at[values[3]],
        at[values[4]], last->number, at[own->value]});
}

isobit_status isobit_run_fusion(chain_fn *run, const program *it, const plan_step *own,
                                void *const *at, isobit_context *context) {
    const fusion *all = own->fusion;
    job epilogue = {run, &all->chain, at, at[own->value], it->nodes[own->value]->count, 0};
    if (all->group.training) return run_batch_norm(it, own, at);
    if (all->group.formula) {
        isobit_window_call call = all->group.window;
        call.x = at[all->group.x], call.weights = at[all->group.weights], call.y = epilogue.result;
        if (all->chain.link_count) call.epilogue = (isobit_epilogue){run_range, &epilogue};
        return isobit_dispatch_window(all->group.formula, &call);
    }
    isobit_status status =
        all->head ? isobit_evaluate_product(it, all->head, at, own->packed, epilogue.result)
                  : ISOBIT_OK;
    return status ? status : run_chain(&epilogue, context);
}
