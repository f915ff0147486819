#include "verify/check.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "runtime/dispatch.h"
#include "runtime/profile.h"
#include "runtime/sizes.h"
#include "verify/cases.h"
#include "verify/paths.h"

static const char declined[] = "declined";

/* An envelope path may decline any case, and another only one with a feature that it names. */
static bool may_decline(const isobit_path *path) {
    return path->fidelity == ISOBIT_FIDELITY_ENVELOPE || strstr(isobit_last_error(), "feature: ");
}

/* What went wrong with one run of a case, or NULL. A device that has failed does not decline. */
static const char *check_run(const isobit_path *path, case_instance *instance, uint64_t *digest) {
    if (open_case(instance)) return isobit_last_error();
    isobit_status status = run_case(instance);
    if (status == ISOBIT_ERROR_BACKEND && may_decline(path) &&
        isobit_is_ready(isobit_find_backend(path->backend), &isobit_this_thread()->conditions))
        return declined;
    if (status) return isobit_last_error();
    *digest = output_digest(instance);
    isobit_run ran = {.struct_size = sizeof ran};
    isobit_last_run(&ran);
    if (ran.backend != path->backend || ran.isa != path->isa || ran.formula != path->formula ||
        ran.precision != instance->precision)
        return "another path ran";
    if (path->fidelity == ISOBIT_FIDELITY_ENVELOPE) {
        const case_suite *suite = find_cases(path->formula);
        if (!suite->within_envelope) return "the formula has no error bound";
        return suite->within_envelope(instance->operands) ? NULL : "outside the error bound";
    }
    uint64_t pinned = 0;
    if (!find_pinned_digest(instance, &pinned)) return "no digest is pinned";
    return *digest == pinned ? NULL : "not the pinned digest";
}

/* An owner who asks for a record must hear of a device that is there and computes wrongly. */
static void fail_if_broken(path_result *checked, const isobit_backend_entry *backend) {
    isobit_readiness readiness = isobit_check_gates(backend, &isobit_this_thread()->conditions);
    if (!(readiness.gates & ISOBIT_BIT(ISOBIT_GATE_SELF_CHECK))) return;
    checked->result = FAILED, checked->never_ran = true;
    isobit_append(checked->detail, sizeof checked->detail, ": %s", readiness.detail);
}

static void check_cases(path_result *checked, int64_t threads) {
    const case_suite *suite = find_cases(checked->path.formula);
    for (int i = 0; i < suite->case_count; i++) {
        if (checked->cases[i].result == FAILED) continue;
        case_instance instance = {checked->path.formula, checked->precision,
                                  .of = &suite->cases[i]};
        const char *fault = check_run(&checked->path, &instance, &checked->cases[i].digest);
        close_case(&instance);
        if (fault == declined) continue;
        checked->cases[i].result = fault ? FAILED : PASSED;
        if (checked->result == FAILED) continue;
        checked->result = checked->cases[i].result;
        if (fault)
            isobit_append(checked->detail, sizeof checked->detail,
                          "case '%s' with threads=%" PRId64 ": %s", instance.of->name, threads,
                          fault);
    }
}

/* On the reference's path: fails it if a case has no digest, and prints the line to pin. That goes
 * for the timed case too, which verify otherwise leaves to bench. */
static void print_missing_digests(path_result *checked) {
    const case_suite *suite = find_cases(checked->path.formula);
    for (int i = 0; i <= suite->case_count; i++) {
        case_instance instance = {checked->path.formula, checked->precision,
                                  .of = i < suite->case_count ? &suite->cases[i] : &suite->timed};
        uint64_t pinned = 0;
        if (find_pinned_digest(&instance, &pinned)) continue;
        bool ran = !open_case(&instance) && !run_case(&instance);
        if (ran) {
            char key[DIGEST_LINE_BYTES] = "";
            append_digest_key(key, sizeof key, &instance);
            fprintf(stderr, "%s%016" PRIx64 "\n", key, output_digest(&instance));
        }
        checked->result = FAILED;
        snprintf(checked->detail, sizeof checked->detail, "%s",
                 ran ? "digests are missing: stderr has the lines for src/verify/digests.txt"
                     : isobit_last_error());
        close_case(&instance);
    }
}

/* The second pass uses at least three threads, so that even one core tests how work is split. On a
 * GPU the first plans for one multiprocessor, so that small cases reach the kernels of large ones.
 */
void check_path(path_result *checked, bool recording) {
    bool is_reference = checked->path.backend == ISOBIT_BACKEND_REFERENCE;
    int64_t thread_counts[] = {1, isobit_max(3, isobit_profile()->cores)};
    for (int pass = 0; pass < (is_reference ? 1 : 2); pass++) {
        if (!select_path(&checked->path, thread_counts[pass], recording, checked->detail,
                         sizeof checked->detail)) {
            if (recording) fail_if_broken(checked, isobit_find_backend(checked->path.backend));
            return;
        }
        isobit_this_thread()->conditions.one_multiprocessor = pass == 0;
        check_cases(checked, thread_counts[pass]);
    }
    if (!find_cases(checked->path.formula)->case_count) {
        checked->result = FAILED;
        isobit_append(checked->detail, sizeof checked->detail,
                      "the formula has no case in src/verify");
    } else if (is_reference) {
        print_missing_digests(checked);
    } else if (checked->result == SKIPPED) { /* it declined every case */
        isobit_append(checked->detail, sizeof checked->detail, "%s", isobit_last_error());
    }
}
