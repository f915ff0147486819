/* The NAX tier: gathers the facts for its decision, each when the decision first turns on it. */
#include "backends/metal/nax.h"

#include <pthread.h>

#include "backends/metal/device.h"
#include "backends/metal/kernels.h"
#include "runtime/records.h"

#define OFF(reason) "NAX is off (" reason "): "

static objc_id library, pipeline;
static bool passed_self_check;
static atomic_bool pipeline_tried;
static char no_library[METAL_DETAIL_BYTES] = OFF("no library");
static char pipeline_error[METAL_DETAIL_BYTES] = OFF("pipeline error");
static char self_check[METAL_DETAIL_BYTES] = OFF("self-check");

static const struct {
    isobit_gate gate;
    const char *words;
} findings[] = {
    [NAX_ACTIVE] = {0, "NAX is active"},
    [NAX_FORCED] = {0, "NAX is active (forced): this GPU has no Neural Accelerators"},
    [NAX_OFF_OVERRIDE] = {ISOBIT_GATE_OVERRIDE, OFF("override") "ISOBIT_NAX is off"},
    [NAX_OFF_OS] = {ISOBIT_GATE_PLATFORM, OFF("OS") "it needs macOS 26.2"},
    [NAX_OFF_NO_LIBRARY] = {ISOBIT_GATE_LIBRARY, no_library},
    [NAX_OFF_PIPELINE_ERROR] = {ISOBIT_GATE_POISONED, pipeline_error},
    [NAX_OFF_SELF_CHECK] = {ISOBIT_GATE_SELF_CHECK, self_check},
    [NAX_OFF_UNMEASURED] = {ISOBIT_GATE_UNMEASURED,
                            OFF("unmeasured") "run `isobit verify --record`, or set ISOBIT_NAX=on"},
    [NAX_OFF_GENERATION] = {ISOBIT_GATE_DEVICE,
                            OFF("generation") "it needs generation 17, or 18 in class p"},
};

static void compile(void) {
    library = isobit_metal_compile(&isobit_nax_files, 4, 0, no_library, sizeof no_library);
}

static void build(void) {
    pipeline = isobit_metal_build_pipeline(library, "isobit_gemm_nax", pipeline_error,
                                           sizeof pipeline_error);
    passed_self_check =
        pipeline && isobit_metal_check_product(pipeline, self_check, sizeof self_check);
    atomic_store(&pipeline_tried, true);
}

/* It starts from the best case. A call that needs no reason stops at the first "off", so that most
 * Macs never compile this library. */
static nax_state decide(isobit_switch setting, bool needs_reason) {
    static pthread_once_t compiled = PTHREAD_ONCE_INIT, built = PTHREAD_ONCE_INIT;
    const metal_device *device = isobit_metal_device();
    nax_facts facts = {.setting = setting,
                       .darwin = device->darwin,
                       .generation = device->facts.generation,
                       .class_letter = device->facts.class_letter[0],
                       .has_library = true,
                       .has_record = isobit_has_record("nax", isobit_metal_identity())};
    nax_state state = isobit_decide_nax(&facts);
    if (state == NAX_OFF_OVERRIDE || state == NAX_OFF_OS) return state;
    if (!nax_is_active(state) && !needs_reason) return state;
    pthread_once(&compiled, compile);
    facts.has_library = library != NULL;
    if (nax_is_active(isobit_decide_nax(&facts))) pthread_once(&built, build);
    if (atomic_load(&pipeline_tried))
        facts.pipeline_failed = !pipeline, facts.self_check_failed = !passed_self_check;
    return isobit_decide_nax(&facts);
}

uint32_t isobit_metal_nax_gates(isobit_switch setting, const char **detail) {
    nax_state state = decide(setting, detail != NULL);
    if (detail) *detail = findings[state].words;
    return nax_is_active(state) ? 0 : ISOBIT_BIT(findings[state].gate);
}

isobit_status isobit_metal_gemm_nax(const void *call, isobit_context *context) {
    metal_job job = {.pipeline = pipeline};
    return isobit_metal_poison_on_failure(&job, isobit_metal_multiply(&job, call, context),
                                          context);
}
