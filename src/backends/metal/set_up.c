/* The backend's gates, and its ordinary kernels. */
#include <pthread.h>
#include <stdio.h>

#include "backends/metal/device.h"
#include "backends/metal/kernels.h"
#include "maps/envelope.h"
#include "runtime/system.h"

static struct {
    uint32_t failed_gates;
    char detail[METAL_DETAIL_BYTES], identity[400];
    objc_id gemm, map;
} prepared;

static atomic_bool poisoned;
static _Atomic(const char *) poison_detail = "the GPU failed";

isobit_status isobit_metal_poison_on_failure(const metal_job *job, isobit_status status,
                                             isobit_context *context) {
    if (status != ISOBIT_ERROR_DEVICE) return status;
    static char first_failure[METAL_DETAIL_BYTES];
    if (!atomic_exchange(&poisoned, true)) {
        snprintf(first_failure, sizeof first_failure, "%s", job->failure);
        atomic_store(&poison_detail, first_failure);
    }
    context->refusal = atomic_load(&poison_detail);
    return ISOBIT_ERROR_BACKEND;
}

isobit_status isobit_metal_gemm(const void *call, isobit_context *context) {
    metal_job job = {.pipeline = prepared.gemm};
    return isobit_metal_poison_on_failure(&job, isobit_metal_multiply(&job, call, context),
                                          context);
}

isobit_status isobit_metal_map(const void *call, isobit_context *context) {
    metal_job job = {.pipeline = prepared.map};
    return isobit_metal_poison_on_failure(&job, isobit_metal_apply(&job, call, context), context);
}

/* Version 2.3 of the language is macOS 11's, and the first with SIMD-group matrices there. */
static bool build(char *detail, size_t capacity) {
    objc_id library = isobit_metal_compile(&isobit_metal_files, 2, 3, detail, capacity);
    if (library)
        prepared.gemm = isobit_metal_build_pipeline(library, "isobit_gemm_tiles", detail, capacity);
    if (prepared.gemm)
        prepared.map =
            isobit_metal_build_pipeline(library, "isobit_map_elements", detail, capacity);
    isobit_release_objc(library);
    return prepared.map != NULL;
}

static bool check(char *detail, size_t capacity) {
    if (!isobit_metal_check_product(prepared.gemm, detail, capacity)) return false;
    for (isobit_formula formula = 1; isobit_find_formula(formula); formula++) {
        if (formula == ISOBIT_FORMULA_GEMM ||
            !isobit_backend_serves(ISOBIT_BACKEND_METAL, formula, ISOBIT_F32))
            continue;
        if (isobit_map_passes_self_check(isobit_metal_map, formula, ISOBIT_F32)) continue;
        isobit_append(detail, capacity, "no right answer from %s for a known input",
                      isobit_find_formula(formula)->name);
        return false;
    }
    return true;
}

/* The compiler is part of macOS, so a record holds for one version of that. Kernels that do not
 * build on a GPU that should take them are our fault, and fail the self-check, so that `isobit
 * verify --record` fails too. */
static void prepare(void) {
    const metal_device *device = isobit_metal_device();
    snprintf(prepared.identity, sizeof prepared.identity,
             "%.200s (%s), Darwin %d.%d, kernels %s and %s", device->facts.name,
             device->facts.architecture, device->darwin.major, device->darwin.minor,
             isobit_metal_files.digest, isobit_nax_files.digest);
    if (!build(prepared.detail, sizeof prepared.detail) ||
        !check(prepared.detail, sizeof prepared.detail))
        prepared.failed_gates = ISOBIT_BIT(ISOBIT_GATE_SELF_CHECK);
    else
        snprintf(prepared.detail, sizeof prepared.detail, "%.200s passed its self-check",
                 device->facts.name);
}

/* Any code in the parent may have used Metal or libdispatch, and neither survives a fork. */
uint32_t isobit_metal_set_up(const char **detail) {
    if (isobit_is_forked()) {
        *detail = "Metal is not safe in a forked child";
        return ISOBIT_BIT(ISOBIT_GATE_FORKED);
    }
    const metal_device *device = isobit_metal_device();
    *detail = device->detail;
    if (device->failed_gates) return device->failed_gates;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare);
    bool failed = atomic_load(&poisoned);
    *detail = failed ? atomic_load(&poison_detail) : prepared.detail;
    return prepared.failed_gates | (failed ? ISOBIT_BIT(ISOBIT_GATE_POISONED) : 0);
}

const char *isobit_metal_identity(void) { return prepared.identity; }

bool isobit_metal_describe(int32_t index, isobit_device *device) {
    if (index > 0 || isobit_is_forked() || !isobit_metal_device()->handle) return false;
    *device = isobit_metal_device()->facts;
    return true;
}
