/* isobit verify --record */
#include "cli/command.h"
#include "cli/verify.h"
#include "runtime/dispatch.h"
#include "runtime/records.h"

/* A GPU backend gains a record if all its paths passed, and loses it if one failed. The paths of
 * kernels with gates of their own have another: `gated` is one of those kernels, or NULL. */
static isobit_status record_paths(const report *all, const isobit_backend_entry *backend,
                                  const isobit_kernel *gated, bool *any) {
    isobit_isa isa = gated ? gated->isa : ISOBIT_ISA_AUTO;
    int totals[3] = {0};
    for (const path_result *checked = all->results; checked < all->results + all->count; checked++)
        totals[checked->never_ran ? SKIPPED : checked->result] +=
            checked->path.backend == backend->id && checked->path.isa == isa;
    if (!totals[PASSED] && !totals[FAILED]) return ISOBIT_OK;
    bool passed = !totals[FAILED] && !totals[SKIPPED];
    if (gated && gated->gates->check(ISOBIT_SWITCH_AUTO, NULL) == ISOBIT_BIT(ISOBIT_GATE_DEVICE))
        return ISOBIT_OK; /* it was forced, and no record would admit it */
    const char *name = gated ? NAME(ISA, isa) : backend->name;
    const char *identity = backend->gpu->identity();
    isobit_status status = isobit_store_record(name, identity, passed);
    if (!status) printf("%s is %s on %s\n", name, passed ? "admitted" : "not admitted", identity);
    *any = true;
    return status;
}

isobit_status record_gpus(const report *all) {
    bool any = false;
    for (int32_t i = 0; isobit_backend_at(i); i++) {
        const isobit_backend_entry *entry = isobit_backend_at(i);
        if (!entry->gpu) continue;
        isobit_status status = record_paths(all, entry, NULL, &any);
        for (const isobit_kernel *it = NULL; !status && (it = isobit_next_gated_kernel(entry, it));)
            status = record_paths(all, entry, it, &any);
        if (status) return status;
    }
    if (!any) puts("no GPU backend could run, so nothing is recorded: `isobit info` says why");
    return ISOBIT_OK;
}
