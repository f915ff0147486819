#include "verify/paths.h"

#include "runtime/dispatch.h"

/* The gates that a path fails beyond its backend's. Kernels with gates of their own are switched
 * off, but for the path's; with `unmeasured`, that is switched on if it lacks only a record. */
static uint32_t path_gates(const isobit_path *path, const isobit_conditions *conditions,
                           bool unmeasured, isobit_settings *overrides) {
    const isobit_backend_entry *backend = isobit_find_backend(path->backend);
    const isobit_kernel *own = NULL;
    for (const isobit_kernel *it = NULL; (it = isobit_next_gated_kernel(backend, it));) {
        if (it->isa == path->isa)
            own = it;
        else
            *isobit_switch_at(overrides, it->gates->setting) = ISOBIT_SWITCH_OFF;
    }
    if (!own) {
        if (path->isa == ISOBIT_ISA_AUTO || (conditions->isas & ISOBIT_BIT(path->isa))) return 0;
        bool capped = conditions->profile->isas & ISOBIT_BIT(path->isa);
        return ISOBIT_BIT(capped ? ISOBIT_GATE_OVERRIDE : ISOBIT_GATE_PLATFORM);
    }
    if (!isobit_is_ready(backend, conditions)) return 0;
    const char *detail = NULL;
    uint32_t gates = isobit_check_kernel_gates(own, &conditions->settings, &detail);
    if (!unmeasured || gates != ISOBIT_BIT(ISOBIT_GATE_UNMEASURED)) return gates;
    *isobit_switch_at(overrides, own->gates->setting) = ISOBIT_SWITCH_ON;
    return isobit_check_kernel_gates(own, overrides, &detail);
}

bool select_path(const isobit_path *path, int64_t threads, bool unmeasured, char *reason,
                 size_t capacity) {
    const isobit_backend_entry *backend = isobit_find_backend(path->backend);
    if (backend->dispatch != ISOBIT_DISPATCH_OFFERED && path->isa == ISOBIT_ISA_AUTO) {
        isobit_append(reason, capacity, "%s",
                      backend->dispatch == ISOBIT_DISPATCH_ELECTED
                          ? "it runs within the graph paths"
                          : "another runtime runs it");
        return false;
    }
    isobit_set_overrides(NULL); /* the user's own cap still holds */
    const isobit_conditions *conditions = &isobit_this_thread()->conditions;
    isobit_settings overrides = {.struct_size = sizeof overrides};
    if (unmeasured && backend->gpu &&
        *isobit_switch_of(backend->gpu, &conditions->settings) != ISOBIT_SWITCH_OFF) {
        *isobit_switch_of(backend->gpu, &overrides) = ISOBIT_SWITCH_ON;
        isobit_set_overrides(&overrides);
    }
    uint64_t gates = isobit_check_gates(backend, conditions).gates;
    gates |= path_gates(path, conditions, unmeasured, &overrides);
    if (gates) {
        isobit_append_names(reason, capacity, ISOBIT_NAMES_GATE, gates);
        return false;
    }
    overrides.threads = threads, overrides.backend = path->backend;
    overrides.isa = path->isa, overrides.fidelity = path->fidelity;
    isobit_set_overrides(&overrides);
    return true;
}
