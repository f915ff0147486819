/* What `isobit verify` found. verify.c runs the paths, verify_report.c writes the results as JSON,
 * and verify_record.c admits the GPUs that passed. */
#ifndef ISOBIT_CLI_VERIFY_H
#define ISOBIT_CLI_VERIFY_H

#include <isobit/backends.h>
#include <stdbool.h>

typedef enum outcome { SKIPPED, PASSED, FAILED } outcome;
extern const char *const outcome_names[];

typedef struct case_result {
    outcome result;
    uint64_t digest;
} case_result;

typedef struct path_result {
    isobit_path path;
    isobit_precision precision;
    outcome result;
    bool never_ran; /* it failed at a gate */
    char detail[512];
    case_result *cases; /* one for each of its formula's suite */
} path_result;

typedef struct report {
    path_result *results;
    int count, totals[3];
} report;

/* With a backend named, it may be that nothing could run. */
static inline bool has_passed(const report *all) {
    return all->totals[PASSED] && !all->totals[FAILED];
}

isobit_status write_verify_report(const char *path, const report *all);
isobit_status record_gpus(const report *all);

#endif
