/* Holds a path to the pinned digests, the reference's path among them. An envelope path is held to
 * the formula's error bound instead. */
#ifndef ISOBIT_VERIFY_CHECK_H
#define ISOBIT_VERIFY_CHECK_H

#include <isobit/backends.h>
#include <stdbool.h>

typedef enum outcome { SKIPPED, PASSED, FAILED } outcome;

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

/* Fills in a result that has its path, its precision and zeroed cases. With `recording`, a GPU is
 * tried even if it has no record. It leaves the thread's overrides changed. */
void check_path(path_result *checked, bool recording);

#endif
