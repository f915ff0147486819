/* Opens a GGUF file with all its parts, and answers questions about it. */
#include "io/gguf.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/error.h"
#include "runtime/system.h"

#define PART_SUFFIX "-%05d-of-%05d.gguf"
enum { PART_SUFFIX_BYTES = 20, MAX_PARTS = 65535 };

struct isobit_gguf {
    gguf_part *parts;
    int64_t part_count, tensor_count;
    isobit_gguf_tensor *tensors; /* of all parts; the names stay theirs */
    gguf_name *names;            /* sorted */
};

typedef struct split {
    int64_t number, count, tensors; /* `number` counts from 0 */
} split;

static void close_part(gguf_part *part) {
    isobit_gguf_free_part(part);
    isobit_unmap_file(part->bytes, part->size);
}

static isobit_status open_part(const char *path, gguf_part *part, split *place) {
    *place = (split){0, 1, -1};
    isobit_status status = isobit_map_file(path, &part->bytes, &part->size);
    if (!status) status = isobit_gguf_parse(part);
    if (!status) status = isobit_gguf_optional_integer(part, "split.no", &place->number);
    if (!status) status = isobit_gguf_optional_integer(part, "split.count", &place->count);
    if (!status)
        status = isobit_gguf_optional_integer(part, "split.tensors.count", &place->tensors);
    if (!status && place->count == 0) place->count = 1; /* as merging the parts leaves it */
    if (!status && (place->number < 0 || place->number >= place->count || place->count > MAX_PARTS))
        status = ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "split.no and split.count do not fit each other");
    return status ? ISOBIT_FAIL(status, "cannot read %s: %s", path, isobit_last_error()) : status;
}

static isobit_status open_other_parts(const char *path, split own, isobit_gguf *file) {
    char other[PATH_MAX + PART_SUFFIX_BYTES];
    int stem = (int)strlen(path) - PART_SUFFIX_BYTES, count = (int)own.count;
    snprintf(other, sizeof other, PART_SUFFIX, (int)own.number + 1, count);
    if (stem < 0 || strcmp(path + stem, other) != 0)
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT,
                           "%s is one part of %d: to find the others, its name must end in %s",
                           path, count, other);
    for (int number = 0; number < count; number++) {
        if (number == own.number) continue;
        snprintf(other, sizeof other, "%.*s" PART_SUFFIX, stem, path, number + 1, count);
        split place;
        isobit_status status = open_part(other, &file->parts[number], &place);
        if (status)
            return ISOBIT_FAIL(status, "part %d of %d: %s", number + 1, count, isobit_last_error());
        if (place.number != number || place.count != count || place.tensors != own.tensors)
            return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "%s is not part %d of the same split", other,
                               number + 1);
    }
    return ISOBIT_OK;
}

static isobit_status list_tensors(isobit_gguf *file, int64_t promised) {
    int64_t count = 0;
    for (int64_t i = 0; i < file->part_count; i++) count += file->parts[i].tensor_count;
    if (file->part_count > 1 && promised >= 0 && count != promised)
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT,
                           "the parts hold %" PRId64
                           " tensors, but split.tensors.count is %" PRId64,
                           count, promised);
    file->tensors = calloc((size_t)count + 1, sizeof *file->tensors);
    file->names = calloc((size_t)count + 1, sizeof *file->names);
    if (!file->tensors || !file->names)
        return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for the list of tensors");
    for (const gguf_part *part = file->parts; part < file->parts + file->part_count; part++) {
        for (int64_t i = 0; i < part->tensor_count; i++) {
            file->names[file->tensor_count] =
                (gguf_name){part->tensors[i].name, file->tensor_count};
            file->tensors[file->tensor_count++] = part->tensors[i];
        }
    }
    return isobit_gguf_sort_names(file->names, count, "tensor");
}

static isobit_status open_all(const char *path, isobit_gguf *file) {
    gguf_part part = {0};
    split own;
    isobit_status status = open_part(path, &part, &own);
    if (!status) file->parts = calloc((size_t)own.count, sizeof *file->parts);
    if (!file->parts) {
        close_part(&part);
        return status ? status
                      : ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for the list of parts");
    }
    file->part_count = own.count;
    file->parts[own.number] = part;
    if (own.count > 1) status = open_other_parts(path, own, file);
    if (status) return status;
    status = list_tensors(file, own.tensors);
    return status ? ISOBIT_FAIL(status, "cannot read %s: %s", path, isobit_last_error()) : status;
}

isobit_status isobit_gguf_open(const char *path, isobit_gguf **file) {
    if (!path || !file) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "path or file is a null pointer");
    isobit_gguf *opened = calloc(1, sizeof *opened);
    if (!opened) return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory to open %s", path);
    isobit_status status = open_all(path, opened);
    if (status)
        isobit_gguf_close(opened);
    else
        *file = opened;
    return status;
}

void isobit_gguf_close(isobit_gguf *file) {
    if (!file) return;
    for (int64_t i = 0; i < file->part_count; i++) close_part(&file->parts[i]);
    free(file->parts);
    free(file->tensors);
    free(file->names);
    free(file);
}

static isobit_status null_argument(void) {
    return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "the file or the name is a null pointer");
}

isobit_status isobit_gguf_get_info(const isobit_gguf *file, isobit_gguf_info *info) {
    if (!file) return null_argument();
    const gguf_part *first = file->parts;
    isobit_gguf_info answer = {.version = first->version,
                               .alignment = first->alignment,
                               .part_count = file->part_count,
                               .metadata_count = first->metadata_count,
                               .tensor_count = file->tensor_count};
    return isobit_export_struct(info, &answer, sizeof answer);
}

isobit_status isobit_gguf_get_tensor(const isobit_gguf *file, int64_t index,
                                     isobit_gguf_tensor *tensor) {
    if (!file) return null_argument();
    if (index < 0 || index >= file->tensor_count)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "there is no tensor %" PRId64, index);
    return isobit_export_struct(tensor, &file->tensors[index], sizeof *tensor);
}

isobit_status isobit_gguf_find_tensor(const isobit_gguf *file, const char *name,
                                      isobit_gguf_tensor *tensor) {
    if (!file || !name) return null_argument();
    int64_t index = isobit_gguf_look_up(file->names, file->tensor_count, name);
    if (index < 0) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "there is no tensor '%.100s'", name);
    return isobit_gguf_get_tensor(file, index, tensor);
}

isobit_status isobit_gguf_get_metadata(const isobit_gguf *file, int64_t index,
                                       isobit_gguf_value *value) {
    if (!file) return null_argument();
    if (index < 0 || index >= file->parts->metadata_count)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "there is no key %" PRId64, index);
    return isobit_export_struct(value, &file->parts->metadata[index], sizeof *value);
}

isobit_status isobit_gguf_find_metadata(const isobit_gguf *file, const char *key,
                                        isobit_gguf_value *value) {
    if (!file || !key) return null_argument();
    int64_t index = isobit_gguf_look_up(file->parts->keys, file->parts->metadata_count, key);
    if (index < 0) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "there is no key '%.100s'", key);
    return isobit_gguf_get_metadata(file, index, value);
}
