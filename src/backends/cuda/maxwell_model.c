#include "backends/cuda/maxwell_model.h"

#include <math.h>
#include <string.h>

enum { WARP = 32, SCAN_BLOCKS_PER_MULTIPROCESSOR = 8 };

void isobit_maxwell_launch(isobit_cuda_job *job, isobit_precision precision, const char *name,
                           int64_t threads, const void *args, size_t args_size) {
    isobit_cuda_launch_typed(job, "maxwell", name, precision,
                             isobit_divide_up(threads, MAXWELL_THREADS), MAXWELL_THREADS, args,
                             args_size);
}

maxwell_grid isobit_maxwell_grid(const wave_grid *grid) {
    maxwell_grid it = {.origin = grid->origin, .size = grid->size, .sets = grid->sets};
    for (int a = 0; a < 3; a++) {
        const wave_axis *axis = &grid->axes[a];
        it.axes[a] = (maxwell_axis){.before = (int32_t)axis->before,
                                    .model = (int32_t)axis->model,
                                    .length = (int32_t)axis->length,
                                    .gap_begin = (int32_t)axis->gap_begin,
                                    .stride = axis->stride,
                                    .gap = axis->gap};
        memcpy(it.axes[a].slab_strides, axis->slab_strides, sizeof axis->slab_strides);
    }
    return it;
}

int64_t isobit_maxwell_coefficient_bytes(const wave_model *model) {
    wave_model measured = *model;
    wave_arena arena = {0};
    isobit_wave_carve_model(&measured, &arena);
    return arena.used;
}

void isobit_maxwell_build_model(isobit_cuda_job *job, wave_model *model, char *copy, bool keep) {
    if (job->status) return;
    const isobit_wave_problem *p = &model->problem;
    const wave_grid *grid = &model->grid;
    const wave_medium *medium = &model->medium;
    isobit_wave_build_tables(model);
    const char *tables = medium->filters[grid->first_axis][0][0];
    int64_t whole_bytes = tables - coefficients_of(model);
    isobit_cuda_clear(job, copy, whole_bytes);
    isobit_cuda_copy(job, copy + whole_bytes, tables,
                     isobit_maxwell_coefficient_bytes(model) - whole_bytes);

    int64_t bytes = wave_model_bytes(model), size = grid->element_bytes;
    maxwell_model_args args = {.grid = isobit_maxwell_grid(grid),
                               .retain = coefficient_in(copy, model, medium->retain[0]),
                               .respond = coefficient_in(copy, model, medium->respond[0]),
                               .strengths = coefficient_in(copy, model, medium->strengths[0][0]),
                               .cells = grid->model_cells,
                               .poles = grid->poles,
                               .loss_unit = wave_loss_unit(p)};
    args.eps_r = isobit_cuda_input(job, p->eps_r, bytes, size);
    args.sigma = isobit_cuda_input(job, p->sigma, bytes, size);
    args.mu_r = isobit_cuda_input(job, p->mu_r, bytes, size);
    args.conductors = isobit_cuda_input(job, p->conductors, grid->model_cells, 1);
    args.pole_strengths = isobit_cuda_input(job, p->pole_strengths, p->poles * bytes, size);
    for (int c = 0; c < 3; c++)
        args.inverse_mu[c] = coefficient_in(copy, model, medium->inverse_mu[c]);
    memcpy(args.relaxation, medium->relaxation, sizeof args.relaxation);
    isobit_maxwell_launch(job, p->precision, "build", grid->cells, &args, sizeof args);
    if (keep) isobit_cuda_copy(job, coefficients_of(model), copy, whole_bytes);
}

void isobit_maxwell_scan(isobit_cuda_job *job, const wave_call *call) {
    isobit_precision precision = call->model.problem.precision;
    maxwell_scan_args args = {.scan = *call->scan};
    wave_scan *scan = &args.scan;
    int64_t size = isobit_element_size(precision), bytes = scan->cells * size;
    scan->values = isobit_cuda_input(job, scan->values, bytes, size);
    scan->factors = isobit_cuda_input(job, scan->factors, bytes, size);
    scan->marks = isobit_cuda_input(job, scan->marks, scan->cells, 1);
    scan->strengths = isobit_cuda_input(job, scan->strengths, scan->poles * bytes, size);
    int64_t blocks =
        isobit_min(isobit_divide_up(scan->runs * scan->run_length, MAXWELL_THREADS),
                   job->device->facts->multiprocessors * SCAN_BLOCKS_PER_MULTIPROCESSOR);
    int64_t warps = blocks * MAXWELL_THREADS / WARP,
            found_bytes = warps * (int64_t)sizeof(wave_range);
    wave_range *found = isobit_cuda_host_scratch(job, found_bytes);
    args.found = isobit_cuda_scratch(job, found_bytes);
    isobit_maxwell_launch(job, precision, "scan", warps * WARP, &args, sizeof args);
    isobit_cuda_copy(job, found, args.found, found_bytes);
    if (!isobit_cuda_sync(job)) return;
    *call->found = found[0];
    for (int64_t i = 1; i < warps; i++)
        *call->found = (wave_range){fmin(call->found->low, found[i].low),
                                    fmax(call->found->high, found[i].high)};
}
