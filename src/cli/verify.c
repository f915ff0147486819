/* isobit verify: every usable path against the pinned digests, which the reference is held to as
 * one of the paths. An envelope path is held to the formula's error bound instead. */
#include <inttypes.h>
#include <stdlib.h>

#include "cli/command.h"
#include "cli/trials.h"
#include "cli/verify.h"
#include "runtime/dispatch.h"
#include "runtime/profile.h"
#include "runtime/sizes.h"

const char *const outcome_names[] = {"skipped", "passed", "failed"};

static const char declined[] = "declined";

/* What went wrong with one run of a case, or NULL. Only an envelope path may decline one, and
 * not because its device has failed. */
static const char *check_run(const path_result *it, const trial_case *test, void *trial,
                             uint64_t *digest) {
    const trial_suite *suite = find_trials(it->path.formula);
    trial_output output;
    isobit_status status = suite->run(trial, &output);
    if (status == ISOBIT_ERROR_BACKEND && it->path.fidelity == ISOBIT_FIDELITY_ENVELOPE &&
        isobit_is_ready(isobit_find_backend(it->path.backend), &isobit_this_thread()->conditions))
        return declined;
    if (status) return isobit_last_error();
    *digest = trial_digest(output);
    isobit_run ran = {.struct_size = sizeof ran};
    isobit_last_run(&ran);
    if (ran.backend != it->path.backend || ran.isa != it->path.isa) return "another path ran";
    if (it->path.fidelity == ISOBIT_FIDELITY_ENVELOPE)
        return suite->within_envelope(trial) ? NULL : "outside the error bound";
    return *digest == pinned_digest(test, it->precision) ? NULL : "not the pinned digest";
}

/* An owner who asks for a record must hear of a device that is there and computes wrongly. */
static void fail_if_broken(path_result *it, const isobit_backend_entry *backend) {
    isobit_readiness readiness = isobit_check_gates(backend, &isobit_this_thread()->conditions);
    if (!(readiness.gates & ISOBIT_BIT(ISOBIT_GATE_SELF_CHECK))) return;
    it->result = FAILED, it->never_ran = true;
    isobit_append(it->detail, sizeof it->detail, ": %s", readiness.detail);
}

/* The second pass uses at least three threads, so that even one core tests how work is split. On a
 * GPU the first plans for one multiprocessor, so that small cases reach the kernels of large ones.
 */
static void verify_path(path_result *it, bool recording) {
    const trial_suite *suite = find_trials(it->path.formula);
    const isobit_backend_entry *backend = isobit_find_backend(it->path.backend);
    int64_t thread_counts[] = {1, isobit_max(3, isobit_profile()->cores)};
    int passes = it->path.backend == ISOBIT_BACKEND_REFERENCE ? 1 : 2;
    for (int pass = 0; pass < passes; pass++) {
        if (!select_path(&it->path, thread_counts[pass], recording, it->detail,
                         sizeof it->detail)) {
            if (recording) fail_if_broken(it, backend);
            return;
        }
        isobit_this_thread()->conditions.one_multiprocessor = pass == 0;
        for (int i = 0; i < suite->case_count; i++) {
            if (it->cases[i].result == FAILED) continue;
            const trial_case *test = &suite->cases[i];
            void *trial = suite->create(test->parameters, it->precision);
            const char *fault =
                trial ? check_run(it, test, trial, &it->cases[i].digest) : "no memory";
            release_placed();
            free(trial);
            if (fault == declined) continue;
            it->cases[i].result = fault ? FAILED : PASSED;
            if (it->result == FAILED) continue;
            it->result = it->cases[i].result;
            if (fault)
                isobit_append(it->detail, sizeof it->detail,
                              "case '%s' with threads=%" PRId64 ": %s", test->name,
                              thread_counts[pass], fault);
        }
    }
    if (it->result == SKIPPED) /* it declined every case */
        isobit_append(it->detail, sizeof it->detail, "%s", isobit_last_error());
}

/* Lists the paths of one backend, or all, in each of their precisions. */
static bool list_paths(report *all, int32_t only) {
    all->results = calloc(2 * (size_t)isobit_path_count(), sizeof *all->results);
    if (!all->results) return false;
    for (int32_t i = 0; i < isobit_path_count(); i++) {
        isobit_path path = path_at(i);
        if (only != ISOBIT_BACKEND_AUTO && only != (int32_t)path.backend) continue;
        for (isobit_precision precision = ISOBIT_F32; precision <= ISOBIT_F64; precision++) {
            if (!(path.precisions & ISOBIT_BIT(precision))) continue;
            case_result *cases =
                calloc((size_t)find_trials(path.formula)->case_count, sizeof *cases);
            if (!cases) return false;
            all->results[all->count++] = (path_result){path, precision, .cases = cases};
        }
    }
    return true;
}

static void verify_paths(report *all, bool recording) {
    for (path_result *it = all->results; it < all->results + all->count; it++) {
        verify_path(it, recording);
        all->totals[it->result]++;
        printf("%-14s %s  %-10s %-7s %-10s %s%s%s\n", NAME(FORMULA, it->path.formula),
               NAME(PRECISION, it->precision), NAME(BACKEND, it->path.backend),
               NAME(ISA, it->path.isa), NAME(FIDELITY, it->path.fidelity),
               outcome_names[it->result], *it->detail ? ": " : "", it->detail);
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
    report all = {0};
    isobit_status status = list_paths(&all, only)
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
    .arguments = "[--report FILE] [--record] [--backend NAME]",
    .summary = "Checks every usable path against the pinned digests, and can write a JSON report. "
               "With --record it also tries this machine's GPUs, and admits those that pass.",
    .run = run,
    .options = {{"report", 0, true}, {"record", 0, false}, {"backend", 0, true}},
};
