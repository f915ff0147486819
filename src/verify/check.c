#include "verify/check.h"

#include <inttypes.h>
#include <stdio.h>

#include "runtime/dispatch.h"
#include "runtime/profile.h"
#include "runtime/sizes.h"
#include "verify/cases.h"
#include "verify/paths.h"

static const char declined[] = "declined";

/* What went wrong with one run of a case, or NULL. Only an envelope path may decline one, and
 * not because its device has failed. */
static const char *check_run(const isobit_path *path, case_instance *instance, uint64_t *digest) {
    if (open_case(instance)) return isobit_last_error();
    isobit_status status = run_case(instance);
    if (status == ISOBIT_ERROR_BACKEND && path->fidelity == ISOBIT_FIDELITY_ENVELOPE &&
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
static void fail_if_broken(path_result *it, const isobit_backend_entry *backend) {
    isobit_readiness readiness = isobit_check_gates(backend, &isobit_this_thread()->conditions);
    if (!(readiness.gates & ISOBIT_BIT(ISOBIT_GATE_SELF_CHECK))) return;
    it->result = FAILED, it->never_ran = true;
    isobit_append(it->detail, sizeof it->detail, ": %s", readiness.detail);
}

static void check_cases(path_result *it, int64_t threads) {
    const case_suite *suite = find_cases(it->path.formula);
    for (int i = 0; i < suite->case_count; i++) {
        if (it->cases[i].result == FAILED) continue;
        case_instance instance = {it->path.formula, it->precision, .of = &suite->cases[i]};
        const char *fault = check_run(&it->path, &instance, &it->cases[i].digest);
        close_case(&instance);
        if (fault == declined) continue;
        it->cases[i].result = fault ? FAILED : PASSED;
        if (it->result == FAILED) continue;
        it->result = it->cases[i].result;
        if (fault)
            isobit_append(it->detail, sizeof it->detail, "case '%s' with threads=%" PRId64 ": %s",
                          instance.of->name, threads, fault);
    }
}

/* On the reference's path: fails it if a case has no digest, and prints the line to pin. That goes
 * for the timed case too, which verify otherwise leaves to bench. */
static void print_missing_digests(path_result *it) {
    const case_suite *suite = find_cases(it->path.formula);
    for (int i = 0; i <= suite->case_count; i++) {
        case_instance instance = {it->path.formula, it->precision,
                                  .of = i < suite->case_count ? &suite->cases[i] : &suite->timed};
        uint64_t pinned = 0;
        if (find_pinned_digest(&instance, &pinned)) continue;
        bool ran = !open_case(&instance) && !run_case(&instance);
        if (ran) {
            char key[DIGEST_LINE_BYTES] = "";
            append_digest_key(key, sizeof key, &instance);
            fprintf(stderr, "%s%016" PRIx64 "\n", key, output_digest(&instance));
        }
        it->result = FAILED;
        snprintf(it->detail, sizeof it->detail, "%s",
                 ran ? "digests are missing: stderr has the lines for src/verify/digests.txt"
                     : isobit_last_error());
        close_case(&instance);
    }
}

/* The second pass uses at least three threads, so that even one core tests how work is split. On a
 * GPU the first plans for one multiprocessor, so that small cases reach the kernels of large ones.
 */
void check_path(path_result *it, bool recording) {
    bool is_reference = it->path.backend == ISOBIT_BACKEND_REFERENCE;
    int64_t thread_counts[] = {1, isobit_max(3, isobit_profile()->cores)};
    for (int pass = 0; pass < (is_reference ? 1 : 2); pass++) {
        if (!select_path(&it->path, thread_counts[pass], recording, it->detail,
                         sizeof it->detail)) {
            if (recording) fail_if_broken(it, isobit_find_backend(it->path.backend));
            return;
        }
        isobit_this_thread()->conditions.one_multiprocessor = pass == 0;
        check_cases(it, thread_counts[pass]);
    }
    if (!find_cases(it->path.formula)->case_count) {
        it->result = FAILED;
        isobit_append(it->detail, sizeof it->detail, "the formula has no case in src/verify");
    } else if (is_reference) {
        print_missing_digests(it);
    } else if (it->result == SKIPPED) { /* it declined every case */
        isobit_append(it->detail, sizeof it->detail, "%s", isobit_last_error());
    }
}
