/* A backend's status on this machine. */
#include "runtime/dispatch.h"

static bool any_kernel_runs_on(const isobit_backend_entry *backend, uint32_t isas) {
    for (int i = 0; i < backend->kernel_count; i++)
        if (isobit_kernel_runs_on(&backend->kernels[i], isas)) return true;
    return false;
}

static void add_finding(isobit_readiness *readiness, uint32_t gates, const char *detail) {
    readiness->gates |= gates;
    isobit_append(readiness->detail, sizeof readiness->detail, "%s%s",
                  *readiness->detail ? "; " : "", detail);
}

isobit_readiness isobit_check_gates(const isobit_backend_entry *backend,
                                    const isobit_conditions *conditions) {
    isobit_readiness readiness = {0};
    if (!backend->compiled)
        add_finding(&readiness, ISOBIT_BIT(ISOBIT_GATE_NOT_COMPILED), "this build leaves it out");
    if (!any_kernel_runs_on(backend, conditions->profile->isas))
        add_finding(&readiness, ISOBIT_BIT(ISOBIT_GATE_PLATFORM),
                    "this CPU has none of its instruction sets");
    else if (!any_kernel_runs_on(backend, conditions->isas))
        add_finding(&readiness, ISOBIT_BIT(ISOBIT_GATE_OVERRIDE),
                    "the instruction set cap excludes its kernels");
    if (!readiness.gates && backend->set_up) {
        const char *detail = "";
        uint32_t gates = backend->set_up(&detail);
        add_finding(&readiness, gates, detail);
    }
    return readiness;
}

isobit_status isobit_backend_status(isobit_backend backend, isobit_readiness *readiness) {
    const isobit_backend_entry *entry = NULL;
    isobit_status status = isobit_require_backend(backend, &entry);
    if (status) return status;
    isobit_readiness answer = isobit_check_gates(entry, &isobit_this_thread()->conditions);
    return isobit_export_struct(readiness, &answer, sizeof answer);
}
