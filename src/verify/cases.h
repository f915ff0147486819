/* Seeded cases, through which `verify` and `bench` exercise a formula without knowing it. Each has
 * a line in digests.txt for every type, so add cases and never change one. */
#ifndef ISOBIT_VERIFY_CASES_H
#define ISOBIT_VERIFY_CASES_H

#include <isobit/isobit.h>
#include <stdbool.h>

#include "runtime/error.h"

typedef struct seeded_case {
    const char *name; /* unique within its suite, the timed case included */
    const void *parameters;
} seeded_case;

/* In a file with its own type `parameters`. */
#define CASE(name, ...)                                                                            \
    {                                                                                              \
        name, &(const parameters) { __VA_ARGS__ }                                                  \
    }

typedef struct case_output {
    const void *data;
    int64_t bytes;
} case_output;

typedef struct case_suite {
    /* It is for one formula, or for every formula of a form that has no suite of its own. */
    isobit_formula formula;
    isobit_form form;

    const seeded_case *cases; /* for verify */
    int case_count;
    seeded_case timed;     /* for bench */
    const char *rate_unit; /* of billions of `work` a second */
    double work;

    /* Makes a case's operands in one of its types, as one block for free. NULL if there is no
     * memory. */
    void *(*create)(isobit_formula formula, isobit_precision precision, const void *parameters);
    /* Computes through the public API, under the thread's settings. It may be repeated. */
    isobit_status (*run)(void *operands, case_output *output);
    /* For a formula with envelope kernels: whether the latest output is within its error bound. */
    bool (*within_envelope)(const void *operands);
} case_suite;

#define CASES(array) .cases = (array), .case_count = ISOBIT_COUNT(array)

/* Each family's, in FAMILY_cases.c. A zeroed suite ends a list. */
extern const case_suite dense_suites[], quant_suites[], maps_suites[], window_suites[],
    graph_suites[], topology_suites[], cubical_suites[], matching_suites[], wave_suites[],
    vector_suites[], structured_suites[], solve_suites[], ldl_suites[], qr_suites[], eigh_suites[],
    svd_suites[], eig_suites[], rounded_suites[];
extern const case_suite attention_suites[], model_suites[], tensor_suites[];

/* For a formula that lacks one, an empty suite, whose timed case cannot be opened. */
const case_suite *find_cases(isobit_formula formula);

/* For a run whose kernels differ for resident data: in verify's first pass on the cuda backend,
 * a copy of an input on the GPU, which lasts until close_case; otherwise the input itself. */
const void *place_input(const void *data, int64_t bytes);

/* A case in one type. The caller sets the first three members, and zeroes the rest. */
typedef struct case_instance {
    isobit_formula formula;
    isobit_precision precision;
    const seeded_case *of;
    void *operands;
    case_output output; /* of the latest run */
} case_instance;

isobit_status open_case(case_instance *instance);
isobit_status run_case(case_instance *instance);
void close_case(case_instance *instance); /* whether or not it opened */

uint64_t output_digest(const case_instance *instance);

enum { DIGEST_LINE_BYTES = 256 };

/* The start of its line in digests.txt. Neither of these needs the case open. */
void append_digest_key(char *text, size_t capacity, const case_instance *instance);
bool find_pinned_digest(const case_instance *instance, uint64_t *digest);

#endif
