/* isobit verify: every usable path against the pinned digests, which the reference is held to as
 * one of the paths. An envelope path is held to the formula's error bound instead. */
#include <inttypes.h>
#include <stdlib.h>

#include "cli/command.h"
#include "cli/trials.h"
#include "io/output.h"
#include "runtime/dispatch.h"
#include "runtime/profile.h"
#include "runtime/records.h"
#include "runtime/sizes.h"

enum { REPORT_FORMAT_VERSION = 1, MAX_CASES = 64 };

typedef enum outcome { SKIPPED, PASSED, FAILED } outcome;
static const char *const outcome_names[] = {"skipped", "passed", "failed"};

typedef struct path_result {
    isobit_path path;
    isobit_precision precision;
    outcome result;
    bool never_ran; /* it failed at a gate */
    char detail[512];
    uint64_t digests[MAX_CASES];
    outcome cases[MAX_CASES];
} path_result;

typedef struct report {
    path_result *results;
    int count, totals[3];
} report;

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
            if (it->cases[i] == FAILED) continue;
            const trial_case *test = &suite->cases[i];
            void *trial = suite->create(test->parameters, it->precision);
            const char *fault = trial ? check_run(it, test, trial, &it->digests[i]) : "no memory";
            release_placed();
            free(trial);
            if (fault == declined) continue;
            it->cases[i] = fault ? FAILED : PASSED;
            if (it->result == FAILED) continue;
            it->result = it->cases[i];
            if (fault)
                isobit_append(it->detail, sizeof it->detail,
                              "case '%s' with threads=%" PRId64 ": %s", test->name,
                              thread_counts[pass], fault);
        }
    }
    if (it->result == SKIPPED) /* it declined every case */
        isobit_append(it->detail, sizeof it->detail, "%s", isobit_last_error());
}

/* With a backend named, it may be that nothing could run. */
static bool has_passed(const report *all) { return all->totals[PASSED] && !all->totals[FAILED]; }

static void json_digest(json_writer *json, const char *key, uint64_t digest) {
    char text[17];
    snprintf(text, sizeof text, "%016" PRIx64, digest);
    json_string(json, key, text);
}

static void json_result(json_writer *json, const path_result *it) {
    const trial_suite *suite = find_trials(it->path.formula);
    json_open(json, NULL, '{');
    json_path(json, &it->path);
    json_string(json, "precision", NAME(PRECISION, it->precision));
    json_string(json, "result", outcome_names[it->result]);
    json_string(json, "detail", it->detail);
    json_open(json, "cases", '[');
    for (int i = 0; it->result != SKIPPED && i < suite->case_count; i++) {
        json_open(json, NULL, '{');
        json_string(json, "name", suite->cases[i].name);
        json_string(json, "result", outcome_names[it->cases[i]]);
        if (it->cases[i] != SKIPPED) json_digest(json, "digest", it->digests[i]);
        json_digest(json, "pinned", pinned_digest(&suite->cases[i], it->precision));
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
}

static void write_report(FILE *file, const void *content) {
    const report *all = content;
    json_writer json = {.file = file};
    json_open(&json, NULL, '{');
    json_string(&json, "format", "isobit-verify");
    json_integer(&json, "format_version", REPORT_FORMAT_VERSION);
    json_string(&json, "result", outcome_names[has_passed(all) ? PASSED : FAILED]);
    json_machine(&json);
    json_open(&json, "paths", '[');
    for (int i = 0; i < all->count; i++) json_result(&json, &all->results[i]);
    json_close(&json, ']');
    json_close(&json, '}');
}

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

static isobit_status record(const report *all) {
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

static int run(const invocation *call) {
    bool recording = call->options[1] != NULL;
    int32_t only = ISOBIT_BACKEND_AUTO;
    if (call->options[2] && isobit_parse_name(ISOBIT_NAMES_BACKEND, call->options[2], &only))
        return usage_error(call->command, "%s", isobit_last_error());
    report all = {.results = calloc(2 * (size_t)isobit_path_count(), sizeof *all.results)};
    if (!all.results) {
        isobit_set_error("no memory for the report");
        return library_failure();
    }
    for (int32_t i = 0; i < isobit_path_count(); i++) {
        isobit_path path = path_at(i);
        if (only != ISOBIT_BACKEND_AUTO && only != (int32_t)path.backend) continue;
        for (isobit_precision precision = ISOBIT_F32; precision <= ISOBIT_F64; precision++) {
            if (!(path.precisions & ISOBIT_BIT(precision))) continue;
            path_result *it = &all.results[all.count++];
            it->path = path;
            it->precision = precision;
            verify_path(it, recording);
            all.totals[it->result]++;
            printf("%-14s %s  %-10s %-7s %-10s %s%s%s\n", NAME(FORMULA, path.formula),
                   NAME(PRECISION, precision), NAME(BACKEND, path.backend), NAME(ISA, path.isa),
                   NAME(FIDELITY, path.fidelity), outcome_names[it->result],
                   *it->detail ? ": " : "", it->detail);
        }
    }
    printf("%d paths passed, %d failed, %d skipped\n", all.totals[PASSED], all.totals[FAILED],
           all.totals[SKIPPED]);
    isobit_status status = recording ? record(&all) : ISOBIT_OK;
    fflush(stdout);
    if (!status && call->options[0])
        status = isobit_write_file(call->options[0], write_report, &all);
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
