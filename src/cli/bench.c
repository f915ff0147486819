/* isobit bench: the speed and the digest of each usable path, on one seeded case per formula. */
#include <inttypes.h>
#include <limits.h>

#include "cli/command.h"
#include "runtime/system.h"
#include "verify/cases.h"
#include "verify/paths.h"

#define SECONDS_PER_ROW 0.1

/* Prints the best rate, and returns false on an error or a wrong digest. */
static bool time_path(const isobit_path *path, case_instance *instance) {
    const case_suite *suite = find_cases(path->formula);
    if (open_case(instance)) {
        library_failure();
        return false;
    }
    double best = 0, start = isobit_now();
    for (double before = start; before - start < SECONDS_PER_ROW;) {
        if (run_case(instance)) {
            library_failure();
            return false;
        }
        double after = isobit_now();
        if (best == 0 || after - before < best) best = after - before;
        before = after;
    }
    isobit_run ran = {.struct_size = sizeof ran};
    isobit_last_run(&ran);
    uint64_t digest = output_digest(instance), expected = 0;
    bool pinned = find_pinned_digest(instance, &expected) && digest == expected;
    bool envelope = path->fidelity == ISOBIT_FIDELITY_ENVELOPE;
    char threads[16] = "own";
    if (ran.threads) snprintf(threads, sizeof threads, "%d", ran.threads);
    printf("  %-10s %-7s %7s %10.2f  %016" PRIx64 "  %s\n", NAME(BACKEND, path->backend),
           NAME(ISA, path->isa), threads, suite->work / best * 1e-9, digest,
           envelope ? "envelope: bits may differ, off by default"
           : pinned ? "the pinned digest"
                    : "WRONG: not the pinned digest");
    fflush(stdout);
    return envelope || pinned;
}

static bool bench_formula(isobit_formula formula, isobit_precision precision, int64_t threads) {
    const case_suite *suite = find_cases(formula);
    printf("%s %s %s\n  %-10s %-7s %7s %10s  %s\n", NAME(FORMULA, formula),
           NAME(PRECISION, precision), suite->timed.name, "backend", "isa", "threads",
           suite->rate_unit, "digest");
    bool right = true;
    for (int32_t i = 0; i < isobit_path_count(); i++) {
        isobit_path path = path_at(i);
        if (path.formula != formula || !(path.precisions & ISOBIT_BIT(precision))) continue;
        bool threaded =
            (path.backend == ISOBIT_BACKEND_SIMD || path.backend == ISOBIT_BACKEND_FUSED) &&
            threads > 1;
        for (int pass = 0; pass <= threaded; pass++) {
            char reason[128] = "";
            if (!select_path(&path, pass ? threads : 1, false, reason, sizeof reason)) break;
            case_instance instance = {formula, precision, .of = &suite->timed};
            right &= time_path(&path, &instance);
            close_case(&instance);
        }
    }
    putchar('\n');
    return right;
}

static int run(const invocation *call) {
    if (check_formula_operands(call)) return EXIT_USAGE;
    int64_t threads = current_settings().threads;
    bool right = true;
    for (isobit_formula formula = 1; NAME(FORMULA, formula); formula++) {
        if (!is_formula_chosen(call, formula)) continue;
        for (isobit_precision precision = 1; NAME(PRECISION, precision); precision++)
            if (isobit_backend_serves(ISOBIT_BACKEND_REFERENCE, formula, precision))
                right &= bench_formula(formula, precision, threads);
    }
    puts(right ? "Every identical path gave the pinned digest: the same bits, whatever its speed."
               : "FAILED: a path met an error, or gave another digest than the pinned one.");
    return right ? EXIT_DONE : EXIT_FAILED;
}

const command bench_command = {
    .name = "bench",
    .arguments = "[FORMULA...]",
    .summary = "Shows the speed and the digest of each usable path.",
    .run = run,
    .max_operands = INT_MAX,
};
