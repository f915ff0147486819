/* Runs a plan's fusions. Heads go down their formulas' chains; the elementwise part is this
 * backend's. */
#include "backends/fused/fused.h"
#include "runtime/dispatch.h"

#define ELEMENTS_PER_THREAD 32768
#define SHARED_ELEMENTS 1024 /* that go through several chains while they are in L1 */

typedef struct job {
    chain_fn *run;
    const chain *chain;
    void *const *at;
    void *result;
    int64_t count, piece;
    const plan_step *steps; /* in place of one chain, those of a step and its followers */
} job;

static void run_range(const void *given, int64_t begin, int64_t end) {
    const job *it = given;
    it->run(it->chain, it->at, it->result, begin, end);
}

static void run_piece(const void *given, int64_t task, isobit_worker *worker) {
    const job *it = given;
    int64_t begin = task * it->piece, end = isobit_min(begin + it->piece, it->count);
    for (int64_t first = begin; it->steps && first < end; first += SHARED_ELEMENTS)
        for (const plan_step *own = it->steps; own <= it->steps + it->steps->followers; own++)
            it->run(&own->fusion->chain, it->at, it->at[own->value], first,
                    isobit_min(first + SHARED_ELEMENTS, end));
    if (!it->steps) run_range(it, begin, end);
    isobit_advance(worker, 8 * (end - begin));
}

static isobit_status run_chain(const void *given, isobit_context *context) {
    job it = *(const job *)given;
    context->scratch = &it; /* its tasks need none */
    context->total_work = 8 * (double)it.count;
    int64_t threads = isobit_useful_threads(context, (double)it.count * it.chain->link_count,
                                            ELEMENTS_PER_THREAD);
    it.piece = isobit_clamp(isobit_round_up(it.count / (4 * threads), 1024), 4096, 1 << 20);
    return isobit_run_tasks(context, run_piece, &it, isobit_divide_up(it.count, it.piece), threads,
                            0);
}

static isobit_status run_batch_norm(isobit_parent parent, const program *it, const plan_step *own,
                                    void *const *at) {
    const int64_t *values = own->fusion->group.arguments;
    const node *last = it->nodes[own->value];
    const shape *of = &last->shape;
    const int64_t sizes[] = {of->sizes[0], of->sizes[1], product_of(of, 2, of->rank)};
    isobit_request request = {ISOBIT_FORMULA_BATCH_NORM, it->precision, sizes, ISOBIT_ON_HOST};
    return isobit_dispatch_child(
        parent, &request,
        &(isobit_batch_norm_args){sizeof(isobit_batch_norm_args), it->precision, true, sizes[0],
                                  sizes[1], sizes[2], at[values[0]], at[values[1]], at[values[2]],
                                  at[values[3]], at[values[4]], last->whole.number,
                                  at[own->value]});
}

static isobit_status run_window(isobit_parent parent, const plan_step *own, const job *epilogue) {
    const group *found = &own->fusion->group;
    isobit_window_call call = found->window;
    call.x = epilogue->at[found->x], call.weights = epilogue->at[found->weights];
    call.packed = own->packed ? own->packed->data : NULL;
    call.y = found->gradient ? epilogue->at[found->gradient] : epilogue->result;
    if (found->gradient) *(found->x ? &call.by_weights : &call.by_x) = epilogue->result;
    if (epilogue->chain->link_count) call.epilogue = (isobit_epilogue){run_range, epilogue};
    int64_t sizes[4];
    isobit_request request = isobit_window_request(found->formula, &call, sizes);
    return isobit_dispatch_child(parent, &request, &call);
}

isobit_status isobit_run_fusion(chain_fn *run, isobit_parent parent, const program *it,
                                const plan_step *own, void *const *at) {
    const fusion *all = own->fusion;
    job epilogue = {run,
                    &all->chain,
                    at,
                    at[own->value],
                    it->nodes[own->value]->count,
                    0,
                    own->followers ? own : NULL};
    if (all->group.training) return run_batch_norm(parent, it, own, at);
    if (all->group.formula) return run_window(parent, own, &epilogue);
    if (all->head) {
        isobit_parent product = {parent.worker, all->head_work};
        isobit_status status =
            isobit_evaluate_product(product, it, &all->product, at, own->packed, epilogue.result);
        if (status || !all->chain.link_count) return status;
        parent.work -= product.work;
    }
    return isobit_run_child(parent, run_chain, &epilogue);
}
