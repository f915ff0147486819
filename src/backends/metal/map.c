/* A map on the GPU, in place in a copy of x. */
#include <string.h>

#include "backends/metal/device.h"
#include "backends/metal/kernels.h"
#include "maps/envelope.h"

#define ISOBIT_REAL_BITS 32
#define ISOBIT_SUFFIX f32
#include "maps/constants.h"

enum { PIECE = 65536, MAP_WORK = 32, VALUES = 0, EXPONENTS = 1 };

#define NUMBER_ROW(MEMBER, ...) [ISOBIT_FORMULA_##MEMBER] = GPU_##MEMBER,
static const unsigned kernel_numbers[] = {ISOBIT_GPU_MAPS(NUMBER_ROW) NUMBER_ROW(POW, pow)};

_Static_assert(ISOBIT_COUNT(ERF) == GPU_ERF_TERMS && ISOBIT_COUNT(LOG_ERFC) == GPU_LOG_ERFC_TERMS,
               "the kernel takes the definition's polynomials");

const char *isobit_metal_refuses_map(const isobit_request *request) {
    double count = (double)request->shape[0];
    if (count > 0x1p31) return "more than 2^31 elements";
    double counts[] = {count, request->formula == ISOBIT_FORMULA_POW ? count : 1, 0};
    return isobit_metal_has_room(counts) ? NULL : "past the GPU's working set or largest buffer";
}

/* A guess, since nothing has been timed. */
bool isobit_metal_map_pays(const isobit_request *request, const isobit_conditions *conditions) {
    (void)conditions;
    return request->shape[0] >= 1 << 22;
}

typedef struct copy_job {
    const isobit_map_call *call;
    float *const *data;
} copy_job;

static void copy_in(const void *job, int64_t task, isobit_worker *worker) {
    (void)worker;
    const copy_job *it = job;
    const isobit_map_call *call = it->call;
    int64_t begin = task * PIECE, end = isobit_min(begin + PIECE, call->count);
    size_t offset = (size_t)begin * sizeof(float), bytes = (size_t)(end - begin) * sizeof(float);
    if (call->x_step) memcpy(it->data[VALUES] + begin, (const char *)call->x + offset, bytes);
    for (int64_t i = begin; i < end && !call->x_step; i++)
        memcpy(it->data[VALUES] + i, call->x, sizeof(float));
    if (call->exponent_step)
        memcpy(it->data[EXPONENTS] + begin, (const char *)call->exponent + offset, bytes);
    else if (call->exponent && task == 0)
        memcpy(it->data[EXPONENTS], call->exponent, sizeof(float));
}

static void copy_out(const void *job, int64_t task, isobit_worker *worker) {
    (void)worker;
    const copy_job *it = job;
    int64_t begin = task * PIECE, end = isobit_min(begin + PIECE, it->call->count);
    VARIANT_FOR(isobit_store_vendor_results, scalar)
    (it->call, begin, end, it->data[VALUES] + begin);
}

static isobit_status run(metal_job *job, const isobit_map_call *call, isobit_context *context) {
    metal_map_arguments arguments = {.count = (unsigned)call->count,
                                     .formula = kernel_numbers[call->formula],
                                     .exponent_step = (unsigned)call->exponent_step};
    memcpy(arguments.erf, ERF, sizeof ERF);
    memcpy(arguments.log_erfc, LOG_ERFC, sizeof LOG_ERFC);
    copy_job copy = {call, job->data};
    int64_t pieces = isobit_divide_up(call->count, PIECE);
    int64_t groups = isobit_divide_up(call->count, GPU_THREADS);
    int64_t threads = isobit_useful_threads(context, (double)call->count, 2 * PIECE);
    context->total_work = (double)groups * GPU_THREADS * MAP_WORK;
    isobit_status status = isobit_run_tasks(context, copy_in, &copy, pieces, threads, 0);
    if (!status)
        status = isobit_metal_run_job(job, &arguments, sizeof arguments, groups,
                                      GPU_THREADS * MAP_WORK, context);
    return status ? status : isobit_run_tasks(context, copy_out, &copy, pieces, threads, 0);
}

isobit_status isobit_metal_apply(metal_job *job, const isobit_map_call *call,
                                 isobit_context *context) {
    if (call->count == 0) return ISOBIT_OK;
    job->counts[VALUES] = call->count;
    job->counts[EXPONENTS] = call->exponent_step ? call->count : 1;
    isobit_status status = isobit_metal_start_job(job);
    if (!status) status = run(job, call, context);
    isobit_metal_end_job(job);
    return status;
}
