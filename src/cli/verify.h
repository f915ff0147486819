/* What `isobit verify` found. verify.c checks the paths, verify_report.c writes the results as
 * JSON, and verify_record.c admits the GPUs that passed. */
#ifndef ISOBIT_CLI_VERIFY_H
#define ISOBIT_CLI_VERIFY_H

#include "verify/check.h"

extern const char *const outcome_names[];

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
