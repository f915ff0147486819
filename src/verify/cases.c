#include "verify/cases.h"

#include <stdlib.h>
#include <string.h>

#include "numerics/types.h"
#include "runtime/digest.h"
#include "runtime/embedded.h"
#include "runtime/settings.h"

extern const isobit_embedded pinned_digests;

const case_suite *find_cases(isobit_formula formula) {
    static const case_suite *const families[] = {
        dense_suites,      quant_suites,   maps_suites,     window_suites,    graph_suites,
        topology_suites,   cubical_suites, matching_suites, wave_suites,      vector_suites,
        structured_suites, solve_suites,   ldl_suites,      qr_suites,        eigh_suites,
        svd_suites,        eig_suites,     rounded_suites,  attention_suites, model_suites,
        tensor_suites};
    static const case_suite none = {.timed.name = "(no case)", .rate_unit = ""};
    const case_suite *found = &none;
    for (int i = 0; i < ISOBIT_COUNT(families); i++) {
        for (const case_suite *suite = families[i]; suite->run; suite++) {
            if (suite->formula == formula) return suite;
            if (suite->form && suite->form == isobit_formula_form(formula)) found = suite;
        }
    }
    return found;
}

static isobit_buffer *placed[8];
static int placed_count;

/* If there is no copy, the case still runs on host data. */
const void *place_input(const void *data, int64_t bytes) {
    const isobit_conditions *conditions = &isobit_this_thread()->conditions;
    if (conditions->settings.backend != ISOBIT_BACKEND_CUDA || !conditions->one_multiprocessor ||
        placed_count == ISOBIT_COUNT(placed) ||
        isobit_buffer_create(0, bytes, &placed[placed_count]))
        return data;
    isobit_buffer *buffer = placed[placed_count++];
    return isobit_buffer_write(buffer, 0, data, bytes) ? data : isobit_buffer_address(buffer);
}

isobit_status open_case(case_instance *instance) {
    const case_suite *suite = find_cases(instance->formula);
    const char *formula = isobit_name(ISOBIT_NAMES_FORMULA, (int32_t)instance->formula);
    const isobit_type *type = isobit_type_of(instance->precision);
    if (!suite->create)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "%s has no case in %s", formula, type->name);
    instance->operands =
        suite->create(instance->formula, instance->precision, instance->of->parameters);
    if (instance->operands) return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for the case");
}

isobit_status run_case(case_instance *instance) {
    return find_cases(instance->formula)->run(instance->operands, &instance->output);
}

void close_case(case_instance *instance) {
    while (placed_count) isobit_buffer_free(placed[--placed_count]);
    free(instance->operands);
}

uint64_t output_digest(const case_instance *instance) {
    return isobit_digest(instance->output.data, instance->output.bytes);
}

void append_digest_key(char *text, size_t capacity, const case_instance *instance) {
    isobit_append(text, capacity,
                  "%s %s %s: ", isobit_name(ISOBIT_NAMES_FORMULA, (int32_t)instance->formula),
                  isobit_type_of(instance->precision)->name, instance->of->name);
}

/* The first line with the key counts, so that appending cannot change a digest. */
bool find_pinned_digest(const case_instance *instance, uint64_t *digest) {
    char key[DIGEST_LINE_BYTES] = "\n";
    append_digest_key(key, sizeof key, instance);
    const char *line = strstr(pinned_digests.texts[0], key);
    if (line) *digest = strtoull(line + strlen(key), NULL, 16);
    return line != NULL;
}
