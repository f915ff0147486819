/* isobit verify --record */
#include "cli/command.h"
#include "cli/verify.h"
#include "runtime/records.h"
#include "runtime/registry.h"

/* A GPU backend gains a record if all its paths passed, and loses it if one failed. Its NAX paths
 * have a record of their own. */
static isobit_status record_paths(const report *all, const isobit_backend_entry *backend, bool nax,
                                  bool *any) {
    int totals[3] = {0};
    for (const path_result *it = all->results; it < all->results + all->count; it++)
        totals[it->never_ran ? SKIPPED : it->result] +=
            it->path.backend == backend->id && (it->path.isa == ISOBIT_ISA_NAX) == nax;
    if (!totals[PASSED] && !totals[FAILED]) return ISOBIT_OK;
    bool passed = !totals[FAILED] && !totals[SKIPPED];
    if (nax && backend->gpu->nax_gates(ISOBIT_SWITCH_AUTO, NULL) == ISOBIT_BIT(ISOBIT_GATE_DEVICE))
        return ISOBIT_OK; /* it was forced, and no record would admit it */
    const char *name = nax ? NAME(ISA, ISOBIT_ISA_NAX) : backend->name;
    const char *identity = backend->gpu->identity();
    isobit_status status = isobit_store_record(name, identity, passed);
    if (!status) printf("%s is %s on %s\n", name, passed ? "admitted" : "not admitted", identity);
    *any = true;
    return status;
}

isobit_status record_gpus(const report *all) {
    bool any = false;
    for (const isobit_backend_entry *const *entry = isobit_backends; *entry; entry++) {
        if (!(*entry)->gpu) continue;
        isobit_status status = record_paths(all, *entry, false, &any);
        if (!status) status = record_paths(all, *entry, true, &any);
        if (status) return status;
    }
    if (!any) puts("no GPU backend could run, so nothing is recorded: `isobit info` says why");
    return ISOBIT_OK;
}
