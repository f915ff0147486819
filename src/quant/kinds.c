#include "quant/kinds.h"

#include <strings.h>

#include "runtime/check.h"

#define PLAIN_ROW(kind, bytes, begin, end)                                                         \
    [ISOBIT_KIND_##kind] = {                                                                       \
        ISOBIT_KIND_##kind, #kind, 1, bytes, isobit_widen_##kind, NULL, 0, false, begin, end},
#define CODED_ROW(kind, values, bytes, group, offset, begin, end)                                  \
    [ISOBIT_KIND_##kind] = {ISOBIT_KIND_##kind,  #kind, values, bytes, NULL,                       \
                            isobit_split_##kind, group, offset, begin, end},

static const isobit_kind_entry kinds[] = {ISOBIT_PLAIN_KINDS(PLAIN_ROW)
                                              ISOBIT_CODED_KINDS(CODED_ROW)};

const isobit_kind_entry *isobit_find_kind(isobit_kind kind) {
    return (uint32_t)kind < ISOBIT_COUNT(kinds) && kinds[kind].name ? &kinds[kind] : NULL;
}

static isobit_status unknown_kind(isobit_kind kind) {
    return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "the kind with type id %u is unknown to isobit %s",
                       (unsigned)kind, ISOBIT_VERSION);
}

isobit_status isobit_get_kind(isobit_kind kind, isobit_kind_info *info) {
    const isobit_kind_entry *entry = isobit_find_kind(kind);
    if (!entry) return unknown_kind(kind);
    isobit_kind_info answer = {0, entry->name, entry->block_values, entry->block_bytes};
    return isobit_export_struct(info, &answer, sizeof answer);
}

isobit_status isobit_parse_kind(const char *name, isobit_kind *kind) {
    if (!name || !kind) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "a pointer is null");
    isobit_status status = isobit_require_host("name", name);
    if (!status) status = isobit_require_host("kind", kind);
    if (status) return status;
    for (int id = 0; id < ISOBIT_COUNT(kinds); id++) {
        if (!kinds[id].name || strcasecmp(name, kinds[id].name) != 0) continue;
        *kind = (isobit_kind)id;
        return ISOBIT_OK;
    }
    return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "unknown kind '%.64s'", name);
}

isobit_status isobit_measure_rows(isobit_kind kind, int64_t rows, int64_t columns,
                                  int64_t *row_bytes) {
    const isobit_kind_entry *entry = isobit_find_kind(kind);
    if (!entry) return unknown_kind(kind);
    isobit_status status = isobit_check_size("rows", rows);
    if (!status) status = isobit_check_size("columns", columns);
    int64_t values = 0;
    if (!status)
        status = isobit_count_elements("the shape", (int64_t[]){rows, columns}, 2, &values);
    if (status) return status;
    if (columns % entry->block_values)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                           "a row of %" PRId64 " values is not a whole number of %s blocks of %d",
                           columns, entry->name, (int)entry->block_values);
    *row_bytes = columns / entry->block_values * entry->block_bytes;
    return ISOBIT_OK;
}

isobit_status isobit_measure_matrices(isobit_kind kind, int64_t count, int64_t rows,
                                      int64_t columns, int64_t *row_bytes) {
    isobit_status status = isobit_check_size("experts", count);
    if (!status) status = isobit_check_size("rows", rows);
    int64_t all_rows = 0;
    if (!status)
        status = isobit_count_elements("the shape", (int64_t[]){count, rows}, 2, &all_rows);
    return status ? status : isobit_measure_rows(kind, all_rows, columns, row_bytes);
}
