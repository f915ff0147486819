/* The entry points: each sets the float mode, checks its arguments, and dispatches. */
#include <math.h>

#include "runtime/check.h"
#include "runtime/dispatch.h"
#include "runtime/float_mode.h"
#include "wave/passes.h"
#include "wave/problem.h"
#include "wave/resident.h"
#include "wave/state.h"

/* The body of an entry point. The expression may use `inputs`. */
#define RETURN_IN_FLOAT_MODE(expression)                                                           \
    wave_inputs inputs = {0};                                                                      \
    isobit_float_mode mode = isobit_enter_float_mode();                                            \
    isobit_status status = (expression);                                                           \
    isobit_leave_float_mode(mode);                                                                 \
    isobit_wave_release_inputs(&inputs);                                                           \
    return status

static const wave_range signal_range = {-WAVE_MAX_SIGNAL, WAVE_MAX_SIGNAL};

isobit_status isobit_wave_run(const void *given, wave_sweep_fn *run_sweep,
                              isobit_context *context) {
    static wave_pass_fn *const passes[] = {[WAVE_FORWARD] = isobit_wave_run_forward,
                                           [WAVE_LINEARIZE] = isobit_wave_run_linearize,
                                           [WAVE_BACKWARD] = isobit_wave_run_backward,
                                           [WAVE_BORN] = isobit_wave_run_born,
                                           [WAVE_HESSIAN] = isobit_wave_run_hessian};
    const wave_call *call = given;
    wave_call_context(context)->total_work = INFINITY; /* until the shots begin */
    return passes[call->pass](call, run_sweep, context);
}

isobit_status isobit_wave_dispatch(const wave_call *call, isobit_place place) {
    const isobit_wave_problem *p = &call->model.problem;
    int64_t shape[5] = {p->shape[0], p->shape[1], p->shape[2]};
    shape[p->axes] = p->nt;
    shape[p->axes + 1] = p->shots;
    isobit_formula formula = p->axes == 2 ? ISOBIT_FORMULA_MAXWELL_TM : ISOBIT_FORMULA_MAXWELL_3D;
    return isobit_dispatch_call(&(isobit_request){formula, p->precision, shape, place}, call);
}

static isobit_status check_model(const isobit_wave_problem *problem, wave_inputs *inputs,
                                 wave_model *model, isobit_wave_details *details) {
    isobit_wave_details own = {0};
    isobit_status status = isobit_wave_check_sizes(problem, &model->problem);
    if (status) return status;
    model->grid = isobit_wave_lay_out(&model->problem);
    status = isobit_wave_fetch_problem(inputs, model);
    if (!status) status = isobit_wave_check_arrays(&model->problem, &own);
    model->max_step = own.max_step;
    if (details) *details = own;
    return status;
}

static isobit_status check_traces(const wave_call *call, wave_inputs *inputs) {
    int64_t bytes = wave_trace_bytes(&call->model);
    if (!call->traces && bytes) return REFUSE("traces is null");
    return isobit_wave_locate(inputs, "traces", call->traces, bytes);
}

/* Memory is committed only as it is written, so a run that the machine cannot hold would otherwise
 * start, and be killed. */
static isobit_status check_memory(int64_t bytes) {
    int64_t memory = isobit_this_thread()->conditions.profile->memory_bytes;
    if (memory <= 0 || bytes <= memory) return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY,
                       "the run needs %" PRId64 " bytes of memory, and this machine has %" PRId64,
                       bytes, memory);
}

static isobit_status plan_storage(const wave_model *model, const isobit_wave_keeping *given,
                                  isobit_wave_keeping *keeping, wave_store_plan *plan) {
    *keeping = (isobit_wave_keeping){0};
    isobit_status status =
        given ? isobit_import_struct(keeping, sizeof *keeping, given) : ISOBIT_OK;
    if (!status) status = isobit_require_host("folder", keeping->folder);
    if (status) return status;
    if ((unsigned)keeping->storage > ISOBIT_WAVE_STORAGE_DISK)
        return REFUSE("storage %d is none of auto, memory, checkpoints, disk",
                      (int)keeping->storage);
    if (keeping->budget_bytes < 0)
        return REFUSE("the budget is negative (%" PRId64 ")", keeping->budget_bytes);
    return isobit_wave_plan_storage(model, keeping, &isobit_this_thread()->conditions, plan);
}

static isobit_status describe(const isobit_wave_problem *problem, isobit_wave_details *details,
                              wave_inputs *inputs) {
    wave_model model;
    isobit_wave_details own;
    isobit_status status = check_model(problem, inputs, &model, &own);
    if (!status) status = isobit_wave_judge(&model, &own);
    if (status) return status;
    own.state_bytes = isobit_wave_state_bytes(&model);
    return isobit_export_struct(details, &own, sizeof own);
}

isobit_status isobit_wave_describe(const isobit_wave_problem *problem,
                                   isobit_wave_details *details) {
    RETURN_IN_FLOAT_MODE(describe(problem, details, &inputs));
}

static isobit_status estimate(const isobit_wave_problem *problem, const isobit_wave_keeping *given,
                              isobit_wave_needs *needs) {
    wave_model model = {0};
    isobit_status status = isobit_wave_check_sizes(problem, &model.problem);
    if (status) return status;
    if (model.problem.substeps < 0) return REFUSE("an estimate needs the number of substeps");
    model.grid = isobit_wave_lay_out(&model.problem);
    isobit_wave_keeping keeping;
    wave_store_plan plan;
    status = plan_storage(&model, given, &keeping, &plan);
    return status ? status : isobit_export_struct(needs, &plan.needs, sizeof plan.needs);
}

isobit_status isobit_wave_estimate(const isobit_wave_problem *problem,
                                   const isobit_wave_keeping *keeping, isobit_wave_needs *needs) {
    RETURN_IN_FLOAT_MODE(estimate(problem, keeping, needs));
}

static isobit_status locate_snapshots(const wave_model *model, const isobit_wave_forward_args *args,
                                      wave_inputs *inputs) {
    int64_t pictures = wave_times(model->problem.shots, args->snapshot_count);
    int64_t bytes = wave_times(pictures, wave_model_bytes(model));
    if (!args->field_snapshots)
        return isobit_wave_locate(inputs, "snapshots", args->snapshots,
                                  wave_times(args->snapshot_field_count, bytes));
    isobit_status status = isobit_require_host("field_snapshots", args->field_snapshots);
    for (int64_t f = 0; f < args->snapshot_field_count && !status; f++) {
        if (!args->field_snapshots[f] && bytes)
            return REFUSE("field_snapshots[%" PRId64 "] is null", f);
        status = isobit_wave_locate(inputs, "a field's snapshots", args->field_snapshots[f], bytes);
    }
    return status;
}

static isobit_status check_snapshots(const wave_model *model, const isobit_wave_forward_args *args,
                                     wave_inputs *inputs) {
    const isobit_wave_problem *p = &model->problem;
    isobit_status status = isobit_check_size("snapshot_count", args->snapshot_count);
    if (!status) status = isobit_check_size("snapshot_field_count", args->snapshot_field_count);
    if (status || args->snapshot_count == 0) return status;
    if (!args->snapshot_samples || !args->snapshot_fields ||
        !(args->snapshots || args->field_snapshots))
        return REFUSE("snapshot_samples, snapshot_fields or snapshots is null");
    status = isobit_require_host("snapshot_samples", args->snapshot_samples);
    if (!status) status = isobit_require_host("snapshot_fields", args->snapshot_fields);
    if (!status) status = locate_snapshots(model, args, inputs);
    if (status) return status;
    for (int64_t i = 0, least = args->start; i < args->snapshot_count; i++) {
        int64_t sample = args->snapshot_samples[i];
        if (sample < least || sample >= args->stop)
            return REFUSE("snapshot %" PRId64 " is at sample %" PRId64 ", but they must increase, "
                          "from %" PRId64 " to %" PRId64,
                          i, sample, args->start, args->stop - 1);
        least = sample + 1;
    }
    for (int64_t i = 0; i < args->snapshot_field_count && !status; i++)
        status = isobit_wave_check_field(p, "snapshot field", i, args->snapshot_fields[i]);
    return status;
}

static isobit_status check_forward_args(const wave_model *model, isobit_wave_forward_args *args,
                                        wave_inputs *inputs) {
    const isobit_wave_problem *p = &model->problem;
    if (args->stop == 0) args->stop = p->nt;
    if (args->start < 0 || args->start > args->stop || args->stop > p->nt)
        return REFUSE("start (%" PRId64 ") and stop (%" PRId64 ") must be in order, from 0 to nt "
                      "(%" PRId64 ")",
                      args->start, args->stop, p->nt);
    int64_t samples = p->shots * p->receivers * (args->stop - args->start);
    if (!args->traces && samples > 0) return REFUSE("traces is null");
    int64_t state_bytes = isobit_clamp(args->state_bytes, 0, WAVE_TOO_LARGE);
    isobit_status status = check_snapshots(model, args, inputs);
    if (!status)
        status =
            isobit_wave_locate(inputs, "traces", args->traces, samples * model->grid.element_bytes);
    if (!status)
        status = isobit_wave_locate(inputs, "initial_state", args->initial_state, state_bytes);
    if (!status) status = isobit_wave_locate(inputs, "final_state", args->final_state, state_bytes);
    if (!status && args->initial_state)
        status = isobit_wave_check_state(model, args->initial_state, args->state_bytes);
    if (!status && args->final_state && args->state_bytes != isobit_wave_state_bytes(model))
        return REFUSE("state_bytes is %" PRId64 ", but the state takes %" PRId64, args->state_bytes,
                      isobit_wave_state_bytes(model));
    return status;
}

static isobit_status forward(const isobit_wave_problem *problem,
                             const isobit_wave_forward_args *args, wave_inputs *inputs) {
    wave_call call = {.pass = WAVE_FORWARD};
    isobit_wave_keeping keeping;
    isobit_status status = check_model(problem, inputs, &call.model, NULL);
    if (!status) status = isobit_import_struct(&call.forward, sizeof call.forward, args);
    if (!status) status = check_forward_args(&call.model, &call.forward, inputs);
    if (!status) status = plan_storage(&call.model, NULL, &keeping, &call.plan);
    const isobit_wave_forward_args *own = &call.forward;
    int64_t copy_bytes =
        own->final_state && own->final_state == own->initial_state ? own->state_bytes : 0;
    if (!status && !inputs->place.resident)
        status = check_memory(wave_plus(call.plan.needs.forward_bytes, copy_bytes));
    return status ? status : isobit_wave_dispatch(&call, inputs->place);
}

isobit_status isobit_wave_forward(const isobit_wave_problem *problem,
                                  const isobit_wave_forward_args *args) {
    RETURN_IN_FLOAT_MODE(forward(problem, args, &inputs));
}

static isobit_status linearize(const isobit_wave_problem *problem, const isobit_wave_keeping *given,
                               void *traces, isobit_wave_needs *used,
                               isobit_wave_linearization **linearization, wave_inputs *inputs) {
    if (!linearization) return REFUSE("the pointer for the linearization is null");
    wave_call call = {.pass = WAVE_LINEARIZE, .traces = traces, .created = linearization};
    isobit_wave_keeping keeping;
    isobit_wave_needs checked, *needs = &call.plan.needs;
    isobit_status status = check_model(problem, inputs, &call.model, NULL);
    if (!status) status = isobit_wave_check_unstretched(&call.model);
    if (!status) status = check_traces(&call, inputs);
    if (!status) status = isobit_require_host("the pointer for the linearization", linearization);
    if (!status && used) status = isobit_import_struct(&checked, sizeof checked, used);
    if (!status) status = plan_storage(&call.model, given, &keeping, &call.plan);
    if (status) return status;
    if (!needs->fits)
        return ISOBIT_FAIL(
            ISOBIT_ERROR_MEMORY,
            "the gradient needs at least %" PRId64 " bytes of memory, which is over "
            "the budget: raise it, pass fewer shots at a time, or change the storage",
            needs->gradient_bytes);
    call.folder = keeping.folder;
    status = check_memory(needs->gradient_bytes);
    if (!status) status = isobit_wave_dispatch(&call, inputs->place);
    if (status || !used) return status;
    return isobit_export_struct(used, &(*linearization)->plan.needs, sizeof *needs);
}

isobit_status isobit_wave_linearize(const isobit_wave_problem *problem,
                                    const isobit_wave_keeping *keeping, void *traces,
                                    isobit_wave_needs *used,
                                    isobit_wave_linearization **linearization) {
    RETURN_IN_FLOAT_MODE(linearize(problem, keeping, traces, used, linearization, &inputs));
}

/* Host arrays go to the GPU that has the field. */
static isobit_status follow_field(const isobit_buffer *field, isobit_place *place) {
    if (field && place->resident && place->device != field->device)
        return REFUSE("the linearization is on GPU %d, and an array on GPU %d", field->device,
                      place->device);
    if (field) place->device = field->device;
    return ISOBIT_OK;
}

static const char *const gradient_names[WAVE_PARAMETERS] = {
    "the gradient of eps_r", "the gradient of sigma", "the gradient of mu_r",
    "the gradient of pole_strengths", "the gradient of currents"};
static const char *const change_names[WAVE_PARAMETERS] = {
    "the change of eps_r", "the change of sigma", "the change of mu_r",
    "the change of pole_strengths", "the change of currents"};

static isobit_status import_parameters(const wave_model *model, const isobit_wave_parameters *given,
                                       const char *const *names, wave_inputs *inputs,
                                       wave_directions *directions) {
    isobit_wave_parameters own;
    isobit_status status = isobit_import_struct(&own, sizeof own, given);
    if (status) return status;
    *directions =
        (wave_directions){{own.eps_r, own.sigma, own.mu_r,
                           model->problem.poles ? own.pole_strengths : NULL, own.currents}};
    for (int i = 0; i < WAVE_PARAMETERS && !status; i++)
        status = isobit_wave_locate(inputs, names[i], directions->all[i],
                                    wave_parameter_bytes(model, i));
    return status;
}

static isobit_status check_weights(wave_call *call, const void *weights, wave_inputs *inputs) {
    const isobit_wave_problem *p = &call->model.problem;
    wave_array array = {"weights", weights, false, 3, {p->shots, p->receivers, p->nt}};
    isobit_status status =
        isobit_wave_fetch(inputs, array.name, &array.data, wave_trace_bytes(&call->model));
    call->traces = (void *)weights;
    call->host_weights = array.data;
    return status ? status : isobit_wave_check_values(p->precision, array, signal_range, NULL);
}

static isobit_status check_changes(wave_call *call, const isobit_wave_parameters *given,
                                   wave_inputs *inputs) {
    const isobit_wave_problem *p = &call->model.problem;
    wave_directions *changes = &call->directions;
    isobit_status status = import_parameters(&call->model, given, change_names, inputs, changes);
    for (int i = 0; i <= WAVE_BY_POLE && !status; i++) {
        wave_range found = {0};
        status = isobit_wave_check_anywhere(
            p, isobit_wave_model_array(p, change_names[i], changes->all[i], i), signal_range,
            &found);
        call->material_peak =
            fmax(call->material_peak,
                 fmax(-found.low, found.high) * (i == WAVE_BY_SIGMA ? wave_loss_unit(p) : 1));
    }
    wave_array currents = {change_names[WAVE_PARAMETERS - 1],
                           changes->currents,
                           true,
                           3,
                           {p->shots, p->sources, p->nt}};
    if (!status)
        status = isobit_wave_fetch(inputs, currents.name, &currents.data,
                                   wave_current_bytes(&call->model));
    changes->currents = (void *)currents.data;
    return status ? status : isobit_wave_check_anywhere(p, currents, signal_range, NULL);
}

static isobit_status check_pass_memory(const wave_call *call, wave_buffer_sizes buffers,
                                       const wave_inputs *inputs) {
    int64_t bytes = isobit_wave_pass_bytes(&call->model, buffers,
                                           isobit_this_thread()->conditions.settings.threads);
    if (bytes >= WAVE_TOO_LARGE)
        return ISOBIT_FAIL(ISOBIT_ERROR_LIMIT, "the run is past the limit of 2^62 bytes");
    return inputs->place.resident ? ISOBIT_OK : check_memory(bytes);
}

static isobit_status vjp(const isobit_wave_linearization *linearization, const void *weights,
                         const isobit_wave_parameters *gradients, wave_inputs *inputs) {
    if (!linearization) return REFUSE("the linearization is null");
    isobit_status status = isobit_require_host("the linearization", linearization);
    if (status) return status;
    wave_call call = {
        .pass = WAVE_BACKWARD, .model = linearization->model, .linearization = linearization};
    status = check_weights(&call, weights, inputs);
    if (!status)
        status =
            import_parameters(&call.model, gradients, gradient_names, inputs, &call.directions);
    if (status) return status;
    if (call.directions.mu_r && !linearization->plan.extras.mu_r)
        return REFUSE("the gradient of mu_r needs a linearization with by_mu_r set");
    if (call.directions.pole_strengths && !linearization->plan.extras.poles)
        return REFUSE(
            "the gradient of pole_strengths needs a linearization with by_pole_strengths set");
    status = follow_field(linearization->resident, &inputs->place);
    return status ? status : isobit_wave_dispatch(&call, inputs->place);
}

isobit_status isobit_wave_vjp(const isobit_wave_linearization *linearization, const void *weights,
                              const isobit_wave_parameters *gradients) {
    RETURN_IN_FLOAT_MODE(vjp(linearization, weights, gradients, &inputs));
}

isobit_status isobit_wave_backward(const isobit_wave_linearization *linearization,
                                   const void *weights, void *eps_r, void *sigma, void *currents) {
    isobit_wave_parameters gradients = {sizeof gradients, eps_r, sigma, currents, NULL, NULL};
    return isobit_wave_vjp(linearization, weights, &gradients);
}

static isobit_status jvp(const isobit_wave_problem *problem, const isobit_wave_parameters *changes,
                         void *traces, wave_inputs *inputs) {
    wave_call call = {.pass = WAVE_BORN, .traces = traces};
    isobit_status status = check_model(problem, inputs, &call.model, NULL);
    if (!status) status = check_changes(&call, changes, inputs);
    if (!status) status = check_traces(&call, inputs);
    if (!status)
        status = check_pass_memory(
            &call, isobit_wave_born_buffers(&call.model, wave_extras_of(call.directions)), inputs);
    return status ? status : isobit_wave_dispatch(&call, inputs->place);
}

isobit_status isobit_wave_jvp(const isobit_wave_problem *problem,
                              const isobit_wave_parameters *changes, void *traces) {
    RETURN_IN_FLOAT_MODE(jvp(problem, changes, traces, &inputs));
}

isobit_status isobit_wave_born(const isobit_wave_problem *problem, const void *eps_r,
                               const void *sigma, const void *currents, void *traces) {
    isobit_wave_parameters changes = {sizeof changes,   (void *)eps_r, (void *)sigma,
                                      (void *)currents, NULL,          NULL};
    return isobit_wave_jvp(problem, &changes, traces);
}

static isobit_status hvp(const isobit_wave_problem *problem, const void *weights,
                         const isobit_wave_parameters *changes,
                         const isobit_wave_parameters *products, wave_inputs *inputs) {
    wave_call call = {.pass = WAVE_HESSIAN};
    isobit_status status = check_model(problem, inputs, &call.model, NULL);
    if (!status) status = isobit_wave_check_unstretched(&call.model);
    if (!status) status = check_weights(&call, weights, inputs);
    if (!status) status = check_changes(&call, changes, inputs);
    if (!status)
        status = import_parameters(&call.model, products, gradient_names, inputs, &call.products);
    if (!status) status = check_pass_memory(&call, isobit_wave_hessian_buffers(&call), inputs);
    return status ? status : isobit_wave_dispatch(&call, inputs->place);
}

isobit_status isobit_wave_hvp(const isobit_wave_problem *problem, const void *weights,
                              const isobit_wave_parameters *changes,
                              const isobit_wave_parameters *products) {
    RETURN_IN_FLOAT_MODE(hvp(problem, weights, changes, products, &inputs));
}
