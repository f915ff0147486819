/* The Maxwell passes' way in, and what all of them do on the host. */
#include "backends/cuda/kernels.h"
#include "backends/cuda/maxwell_batch.h"
#include "runtime/error.h"

/* The rates are assumed: a core's in f32 at order 2, and a launch for each step. */
bool isobit_cuda_maxwell_pays(const isobit_request *request, const isobit_conditions *conditions) {
    const double launch_seconds = 5e-6;
    int axes = request->formula == ISOBIT_FORMULA_MAXWELL_TM ? 2 : 3;
    double bytes = (double)isobit_element_size(request->precision);
    for (int a = 0; a < axes; a++) bytes *= (double)request->shape[a];
    double steps = (double)request->shape[axes], shots = (double)request->shape[axes + 1];
    double core_bytes_per_second = axes == 2 ? 8e9 : 1.2e9;
    double core_seconds = bytes * steps * shots / core_bytes_per_second;
    double launches = 2 * steps * launch_seconds * (double)conditions->settings.threads;
    return isobit_cuda_pays(2 * bytes, core_seconds - launches, conditions);
}

void isobit_maxwell_copy_result(isobit_cuda_job *job, void *to, const void *from, int64_t bytes) {
    if (to && isobit_cuda_sync(job)) isobit_cuda_copy(job, to, from, bytes);
}

/* The kernels count indices in 32 bits. */
static bool can_index(const wave_grid *grid) {
    for (int a = 0; a < 3; a++)
        if (grid->axes[a].length > 1 << 30) return false;
    return true;
}

static bool has_point_on_h(const isobit_wave_field *fields, int64_t count) {
    for (int64_t i = 0; fields && i < count; i++)
        if (wave_half_of(fields[i]) == WAVE_H) return true;
    return false;
}

/* What the call asks for that these kernels lack, or NULL. */
static const char *missing_feature(const wave_call *call) {
    const isobit_wave_problem *p = &call->model.problem;
    wave_extras extras = call->linearization ? call->linearization->plan.extras : call->plan.extras;
    if (call->pass == WAVE_SCAN) return NULL;
    if (call->pass == WAVE_HESSIAN) return "second derivatives";
    if (p->te) return "the TE mode";
    if (p->per_component) return "materials per component";
    if (p->layers_inside) return "layers inside the model";
    if (p->sigma_m) return "magnetic loss";
    if (p->source_resistances) return "resistive sources";
    if (has_point_on_h(p->source_fields, p->shots * p->sources)) return "magnetic sources";
    if (has_point_on_h(p->receiver_fields, p->shots * p->receivers)) return "receivers on H";
    if (extras.mu_r || call->directions.mu_r) return "derivatives by mu_r";
    if (extras.poles || call->directions.pole_strengths) return "derivatives by the poles";
    return call->model.grid.mirrored ? "conductors or bare walls above order 2" : NULL;
}

isobit_status isobit_cuda_maxwell(const void *erased, isobit_context *context) {
    static maxwell_pass *const passes[] = {[WAVE_FORWARD] = isobit_maxwell_forward,
                                           [WAVE_LINEARIZE] = isobit_maxwell_linearize,
                                           [WAVE_BACKWARD] = isobit_maxwell_backward,
                                           [WAVE_BORN] = isobit_maxwell_born,
                                           [WAVE_SCAN] = isobit_maxwell_scan};
    const wave_call *call = erased;
    isobit_cuda_job job = isobit_cuda_begin(context);
    const char *missing = missing_feature(call);
    if (missing) {
        char reason[80] = "";
        isobit_append(reason, sizeof reason, "feature: no kernel for %s", missing);
        isobit_cuda_fail(&job, ISOBIT_ERROR_BACKEND, reason);
    }
    if (!can_index(&call->model.grid))
        isobit_cuda_fail(&job, ISOBIT_ERROR_BACKEND, "size: more than 2^30 cells along an axis");
    if (!missing && !job.status) passes[call->pass](&job, call);
    return isobit_cuda_end(&job);
}
