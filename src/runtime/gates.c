/* A backend's status on this machine, and its devices. */
#include <string.h>

#include "runtime/dispatch.h"
#include "runtime/records.h"
#include "runtime/text.h"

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

static bool is_foreign(const isobit_backend_entry *backend, const isobit_conditions *conditions) {
    return backend->system && strcmp(backend->system, conditions->profile->system) != 0;
}

static bool is_off(const isobit_backend_entry *backend, const isobit_conditions *conditions) {
    return backend->gpu &&
           *isobit_switch_of(backend->gpu, &conditions->settings) == ISOBIT_SWITCH_OFF;
}

/* A GPU backend that was never run on hardware needs its owner's word: the switch, or a record. */
static bool needs_record(const isobit_backend_entry *backend, const isobit_conditions *conditions) {
    if (!backend->gpu || *isobit_switch_of(backend->gpu, &conditions->settings) == ISOBIT_SWITCH_ON)
        return false;
    for (int i = 0; i < backend->kernel_count; i++)
        if (backend->kernels[i].evidence != ISOBIT_EVIDENCE_HARDWARE) return true;
    return false;
}

static bool is_closed(const isobit_backend_entry *backend, const isobit_conditions *conditions) {
    return !backend->compiled || is_foreign(backend, conditions) || is_off(backend, conditions) ||
           (needs_record(backend, conditions) && !isobit_has_record(backend->name, NULL));
}

static bool allows_any_kernel(const isobit_backend_entry *backend,
                              const isobit_settings *settings) {
    for (int i = 0; i < backend->kernel_count; i++)
        if (isobit_kernel_is_allowed(&backend->kernels[i], settings)) return true;
    return false;
}

uint32_t isobit_find_candidates(const isobit_conditions *conditions) {
    uint32_t candidates = 0;
    for (int i = 0; isobit_backends[i]; i++)
        if (allows_any_kernel(isobit_backends[i], &conditions->settings) &&
            !is_closed(isobit_backends[i], conditions))
            candidates |= ISOBIT_BIT(i);
    return candidates;
}

bool isobit_is_ready(const isobit_backend_entry *backend, const isobit_conditions *conditions) {
    const char *detail = NULL;
    if (is_closed(backend, conditions) || (backend->set_up && backend->set_up(&detail)))
        return false;
    return !needs_record(backend, conditions) ||
           isobit_has_record(backend->name, backend->gpu->identity());
}

const isobit_kernel *isobit_next_gated_kernel(const isobit_backend_entry *backend,
                                              const isobit_kernel *previous) {
    const isobit_kernel *end = backend->kernels + backend->kernel_count;
    for (const isobit_kernel *it = previous ? previous + 1 : backend->kernels; it < end; it++) {
        const isobit_kernel *first = backend->kernels;
        while (first->gates != it->gates) first++;
        if (it->gates && first == it) return it;
    }
    return NULL;
}

static void add_set_up(isobit_readiness *readiness, const isobit_backend_entry *backend,
                       const isobit_conditions *conditions) {
    const char *detail = "";
    uint32_t gates = backend->set_up(&detail);
    add_finding(readiness, gates, detail);
    if (needs_record(backend, conditions) &&
        !isobit_has_record(backend->name, gates ? NULL : backend->gpu->identity())) {
        add_finding(readiness, ISOBIT_BIT(ISOBIT_GATE_UNMEASURED),
                    "not verified on this device and build: run `isobit verify --record`, or set ");
        isobit_append(readiness->detail, sizeof readiness->detail, "%s=on", backend->gpu->variable);
    }
    if (gates) return;
    for (const isobit_kernel *it = NULL; (it = isobit_next_gated_kernel(backend, it));) {
        isobit_check_kernel_gates(it, &conditions->settings, &detail);
        add_finding(readiness, 0, detail);
    }
}

isobit_readiness isobit_check_gates(const isobit_backend_entry *backend,
                                    const isobit_conditions *conditions) {
    isobit_readiness readiness = {0};
    if (!backend->compiled)
        add_finding(&readiness, ISOBIT_BIT(ISOBIT_GATE_NOT_COMPILED), "this build leaves it out");
    if (is_foreign(backend, conditions)) {
        add_finding(&readiness, ISOBIT_BIT(ISOBIT_GATE_PLATFORM), "it runs only on ");
        isobit_append(readiness.detail, sizeof readiness.detail, "%s", backend->system);
    } else if (!any_kernel_runs_on(backend, conditions->profile->isas)) {
        add_finding(&readiness, ISOBIT_BIT(ISOBIT_GATE_PLATFORM),
                    "this CPU has none of its instruction sets");
    } else if (!any_kernel_runs_on(backend, conditions->isas)) {
        add_finding(&readiness, ISOBIT_BIT(ISOBIT_GATE_OVERRIDE),
                    "the instruction set cap excludes its kernels");
    } else if (is_off(backend, conditions)) {
        add_finding(&readiness, ISOBIT_BIT(ISOBIT_GATE_OVERRIDE), backend->gpu->variable);
        isobit_append(readiness.detail, sizeof readiness.detail, " is off");
    }
    if (!readiness.gates && backend->set_up) add_set_up(&readiness, backend, conditions);
    isobit_readiness shown = readiness; /* a set-up quotes variables and the loader */
    isobit_copy_printable(shown.detail, sizeof shown.detail, readiness.detail);
    return shown;
}

isobit_status isobit_backend_status(isobit_backend backend, isobit_readiness *readiness) {
    const isobit_backend_entry *entry = NULL;
    isobit_status status = isobit_require_backend(backend, &entry);
    if (status) return status;
    isobit_readiness answer = isobit_check_gates(entry, &isobit_this_thread()->conditions);
    return isobit_export_struct(readiness, &answer, sizeof answer);
}

/* Counts the devices, and describes the one at `position` if it passes that. */
static int32_t walk_devices(int32_t position, isobit_device *found) {
    const isobit_conditions *conditions = &isobit_this_thread()->conditions;
    int32_t count = 0;
    for (const isobit_backend_entry *const *entry = isobit_backends; *entry; entry++) {
        const isobit_gpu_entry *gpu = (*entry)->gpu;
        if (!gpu || !gpu->describe || is_foreign(*entry, conditions) || is_off(*entry, conditions))
            continue;
        for (int32_t index = 0;; index++) {
            isobit_device device = {.backend = (*entry)->id, .index = index};
            if (!gpu->describe(index, &device)) break;
            if (count++ == position) *found = device;
        }
    }
    return count;
}

int32_t isobit_device_count(void) {
    isobit_device unused;
    return walk_devices(-1, &unused);
}

isobit_status isobit_get_device(int32_t position, isobit_device *device) {
    isobit_device found;
    if (position < 0 || position >= walk_devices(position, &found))
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "there is no device %d", position);
    return isobit_export_struct(device, &found, sizeof found);
}
