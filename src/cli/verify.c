/* isobit verify: checks every usable path. */
#include "cli/verify.h"

#include <limits.h>
#include <stdlib.h>

#include "cli/command.h"
#include "io/output.h"
#include "numerics/types.h"
#include "verify/cases.h"

const char *const outcome_names[] = {"skipped", "passed", "failed"};

/* Lists the paths of one backend, or all, in each of their precisions. */
static bool list_paths(report *all, const invocation *call, int32_t only) {
    all->results = calloc(ISOBIT_TYPE_SLOTS * (size_t)isobit_path_count(), sizeof *all->results);
    if (!all->results) return false;
    for (int32_t i = 0; i < isobit_path_count(); i++) {
        isobit_path path = path_at(i);
        if (only != ISOBIT_BACKEND_AUTO && only != (int32_t)path.backend) continue;
        if (!is_formula_chosen(call, path.formula)) continue;
        for (isobit_precision precision = 1; NAME(PRECISION, precision); precision++) {
            if (!(path.precisions & ISOBIT_BIT(precision))) continue;
            case_result *cases =
                calloc((size_t)find_cases(path.formula)->case_count + 1, sizeof *cases);
            if (!cases) return false;
            all->results[all->count++] = (path_result){path, precision, .cases = cases};
        }
    }
    return true;
}

static void verify_paths(report *all, bool recording) {
    for (path_result *checked = all->results; checked < all->results + all->count; checked++) {
        check_path(checked, recording);
        all->totals[checked->result]++;
        printf("%-14s %s  %-10s %-7s %-10s %s%s%s\n", NAME(FORMULA, checked->path.formula),
               NAME(PRECISION, checked->precision), NAME(BACKEND, checked->path.backend),
               NAME(ISA, checked->path.isa), NAME(FIDELITY, checked->path.fidelity),
               outcome_names[checked->result], *checked->detail ? ": " : "", checked->detail);
        fflush(stdout); /* so that a log shows how far a run got, if a GPU hangs */
    }
    printf("%d paths passed, %d failed, %d skipped\n", all->totals[PASSED], all->totals[FAILED],
           all->totals[SKIPPED]);
}

static int run(const invocation *call) {
    bool recording = call->options[1] != NULL;
    int32_t only = ISOBIT_BACKEND_AUTO;
    if (call->options[2] && isobit_parse_name(ISOBIT_NAMES_BACKEND, call->options[2], &only))
        return usage_error(call->command, "%s", isobit_last_error());
    if (check_formula_operands(call)) return EXIT_USAGE;
    if (recording && call->operand_count)
        return usage_error(call->command, "--record needs every formula, so name none");
    isobit_reserve_output(call->options[0]);
    report all = {0};
    isobit_status status = list_paths(&all, call, only)
                               ? ISOBIT_OK
                               : ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for the report");
    if (!status) verify_paths(&all, recording);
    if (!status && recording) status = record_gpus(&all);
    fflush(stdout);
    if (!status && call->options[0]) status = write_verify_report(call->options[0], &all);
    for (int i = 0; i < all.count; i++) free(all.results[i].cases);
    free(all.results);
    if (status) return library_failure();
    return has_passed(&all) ? EXIT_DONE : EXIT_FAILED;
}

const command verify_command = {
    .name = "verify",
    .arguments = "[--report FILE] [--record] [--backend NAME] [FORMULA...]",
    .summary = "Checks every usable path against the pinned digests, and can write a JSON report. "
               "With --record it also tries this machine's GPUs, and admits those that pass.",
    .run = run,
    .max_operands = INT_MAX,
    .options = {{"report", 0, true}, {"record", 0, false}, {"backend", 0, true}},
};
