/* Linked into a copy of the command, to prove that `verify` can fail.
 *
 * The backend that PLANTED_BACKEND names gets the bits PLANTED_MASK flipped in the last element of
 * each formula's last case. Digests whose lines start with PLANTED_UNPINNED are lost. */
#include <stdlib.h>
#include <string.h>

#include "numerics/types.h"
#include "verify/cases.h"

/* NOLINTBEGIN(bugprone-reserved-identifier) */
__typeof__(run_case) __real_run_case, __wrap_run_case;
__typeof__(find_pinned_digest) __real_find_pinned_digest, __wrap_find_pinned_digest;

isobit_status __wrap_run_case(case_instance *instance) {
    isobit_status status = __real_run_case(instance);
    const case_suite *suite = find_cases(instance->formula);
    const char *target = getenv("PLANTED_BACKEND"), *mask = getenv("PLANTED_MASK");
    isobit_run ran = {.struct_size = sizeof ran};
    isobit_last_run(&ran);
    if (status || !target || !mask || instance->of != &suite->cases[suite->case_count - 1] ||
        strcmp(target, isobit_name(ISOBIT_NAMES_BACKEND, (int32_t)ran.backend)) != 0)
        return status;
    unsigned char *end = (unsigned char *)instance->output.data + instance->output.bytes;
    uint64_t bits = strtoull(mask, NULL, 0);
    for (unsigned char *at = end - isobit_element_size(instance->precision); at < end; bits >>= 8)
        *at++ ^= (unsigned char)bits;
    return status;
}

bool __wrap_find_pinned_digest(const case_instance *instance, uint64_t *digest) {
    const char *lost = getenv("PLANTED_UNPINNED");
    char key[DIGEST_LINE_BYTES] = "";
    append_digest_key(key, sizeof key, instance);
    if (lost && strncmp(key, lost, strlen(lost)) == 0) return false;
    return __real_find_pinned_digest(instance, digest);
}
/* NOLINTEND(bugprone-reserved-identifier) */
