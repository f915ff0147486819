#include "runtime/check.h"

void isobit_refuse_type(isobit_precision precision, uint32_t taken) {
    const char *name = isobit_type_of(precision)->name;
    char names[64] = "";
    isobit_append_names(names, sizeof names, ISOBIT_NAMES_PRECISION, taken);
    if (name)
        isobit_set_error("precision %s is not among those that this call takes (%s)", name, names);
    else
        isobit_set_error("precision %d is unknown: this call takes %s", (int)precision, names);
}

isobit_status isobit_check_extents(const isobit_extent *all, int count, int outputs,
                                   isobit_place *place) {
    for (int i = 0; i < count; i++) {
        if (!all[i].bytes) continue;
        if (!all[i].first)
            return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "%s is a null pointer", all[i].name);
        for (int j = 0; j < i && j < outputs; j++) {
            if (isobit_extents_overlap(&all[i], &all[j]))
                return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "%s overlaps %s", all[j].name,
                                   all[i].name);
        }
    }
    return isobit_locate(all, count, place);
}

isobit_status isobit_count_elements(const char *name, const int64_t *sizes, int64_t rank,
                                    int64_t *count) {
    int64_t nonzero = 1;
    *count = 1;
    for (int64_t i = 0; i < rank; i++) {
        if (sizes[i] < 0)
            return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "%s has a negative size (%" PRId64 ")", name,
                               sizes[i]);
        if (sizes[i] > ISOBIT_MAX_SIZE / nonzero)
            return ISOBIT_FAIL(ISOBIT_ERROR_LIMIT, "%s is past the limit of 2^48 elements", name);
        nonzero *= sizes[i] ? sizes[i] : 1, *count *= sizes[i];
    }
    return ISOBIT_OK;
}
