/* Parses one GGUF file: header, metadata, tensor descriptors. Tensor data is not touched. */
#include <stdlib.h>
#include <string.h>

#include "io/gguf.h"
#include "io/signature.h"
#include "quant/kinds.h"
#include "runtime/check.h"
#include "runtime/sizes.h"

/* The largest models have a few thousand tensors, and under a hundred keys. */
enum { MAX_ENTRIES = 1 << 18, MAX_NAME_BYTES = 65535, DEFAULT_ALIGNMENT = 32 };
enum { LEAST_METADATA_BYTES = 14, LEAST_TENSOR_BYTES = 24 };

static int compare_names(const void *x, const void *y) {
    return strcmp(((const gguf_name *)x)->text, ((const gguf_name *)y)->text);
}

isobit_status isobit_gguf_sort_names(gguf_name *names, int64_t count, const char *subject) {
    qsort(names, (size_t)count, sizeof *names, compare_names);
    for (int64_t i = 1; i < count; i++)
        if (compare_names(&names[i - 1], &names[i]) == 0)
            return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "the %s '%.100s' appears twice", subject,
                               names[i].text);
    return ISOBIT_OK;
}

int64_t isobit_gguf_look_up(const gguf_name *names, int64_t count, const char *text) {
    gguf_name wanted = {text, 0};
    const gguf_name *found = bsearch(&wanted, names, (size_t)count, sizeof *names, compare_names);
    return found ? found->index : -1;
}

isobit_status isobit_gguf_optional_integer(const gguf_part *part, const char *key,
                                           int64_t *integer) {
    int64_t index = isobit_gguf_look_up(part->keys, part->metadata_count, key);
    if (index < 0) return ISOBIT_OK;
    const isobit_gguf_value *value = &part->metadata[index];
    if (value->type > ISOBIT_GGUF_I32 && value->type != ISOBIT_GGUF_U64 &&
        value->type != ISOBIT_GGUF_I64)
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "%s has the type %s, and must be an integer", key,
                           isobit_gguf_type_name(value->type));
    *integer = value->integer;
    return ISOBIT_OK;
}

/* A copy with a terminator. It holds no ASCII control character, so no NUL cuts it short. */
static isobit_status read_name(gguf_cursor *cursor, const char **name) {
    isobit_gguf_value text;
    isobit_status status = isobit_gguf_read_value(cursor, ISOBIT_GGUF_STRING, &text);
    if (status) return status;
    if (text.count > MAX_NAME_BYTES)
        return ISOBIT_FAIL(ISOBIT_ERROR_LIMIT, "a name is longer than %d bytes", MAX_NAME_BYTES);
    const unsigned char *bytes = text.data;
    for (int64_t i = 0; i < text.count; i++)
        if (bytes[i] < ' ' || bytes[i] == 0x7F)
            return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "a name holds a control character");
    *name = strndup(text.data, (size_t)text.count);
    return *name ? ISOBIT_OK : ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for a name");
}

static isobit_status read_version(gguf_cursor *cursor, int64_t *version) {
    if (cursor->left < 4 || memcmp(cursor->at, "GGUF", 4) != 0) {
        isobit_status status = isobit_refuse_signature(cursor->at, (size_t)cursor->left);
        return status ? status : ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "this is not a GGUF file");
    }
    cursor->at += 4, cursor->left -= 4;
    isobit_status status = isobit_gguf_read_integer(cursor, ISOBIT_GGUF_U32, version);
    if (status || *version == 2 || *version == 3) return status;
    if (*version && !(*version & 0xFFFF))
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "the file is big-endian: convert it first");
    return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT,
                       "GGUF version %" PRId64 " is not supported, only 2 and 3", *version);
}

static isobit_status read_entry_count(gguf_cursor *cursor, const char *subject, int least_bytes,
                                      int64_t *count) {
    isobit_status status = isobit_gguf_read_integer(cursor, ISOBIT_GGUF_U64, count);
    if (!status && (*count < 0 || *count > MAX_ENTRIES))
        return ISOBIT_FAIL(ISOBIT_ERROR_LIMIT,
                           "the count of %" PRIu64 " %s is past the limit of %d", (uint64_t)*count,
                           subject, MAX_ENTRIES);
    if (!status && *count > cursor->left / least_bytes)
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT,
                           "%" PRId64 " %s cannot fit: the file is truncated or damaged", *count,
                           subject);
    return status;
}

static isobit_status read_header(gguf_cursor *cursor, gguf_part *part) {
    int64_t tensors = 0, entries = 0;
    isobit_status status = read_version(cursor, &part->version);
    if (!status) status = read_entry_count(cursor, "tensors", LEAST_TENSOR_BYTES, &tensors);
    if (!status) status = read_entry_count(cursor, "keys", LEAST_METADATA_BYTES, &entries);
    if (status) return status;
    part->metadata = calloc((size_t)entries + 1, sizeof *part->metadata);
    part->keys = calloc((size_t)entries + 1, sizeof *part->keys);
    part->tensors = calloc((size_t)tensors + 1, sizeof *part->tensors);
    if (!part->metadata || !part->keys || !part->tensors)
        return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for the lists of keys and tensors");
    part->metadata_count = entries, part->tensor_count = tensors;
    return ISOBIT_OK;
}

static isobit_status in_entry(isobit_status status, const char *subject, const char *name) {
    if (!status) return status;
    return ISOBIT_FAIL(status == ISOBIT_ERROR_ARGUMENT ? ISOBIT_ERROR_FORMAT : status,
                       "%s '%.100s': %s", subject, name, isobit_last_error());
}

static isobit_status read_metadata(gguf_cursor *cursor, gguf_part *part) {
    for (int64_t i = 0; i < part->metadata_count; i++) {
        gguf_name *key = &part->keys[i];
        key->index = i;
        isobit_status status = read_name(cursor, &key->text);
        if (status) return status;
        int64_t type = 0;
        status = isobit_gguf_read_integer(cursor, ISOBIT_GGUF_U32, &type);
        if (!status) status = isobit_gguf_read_value(cursor, (uint32_t)type, &part->metadata[i]);
        if (status) return in_entry(status, "key", key->text);
        part->metadata[i].key = key->text;
    }
    return isobit_gguf_sort_names(part->keys, part->metadata_count, "key");
}

static isobit_status read_alignment(gguf_part *part) {
    part->alignment = DEFAULT_ALIGNMENT;
    isobit_status status =
        isobit_gguf_optional_integer(part, "general.alignment", &part->alignment);
    if (status || (part->alignment >= 1 && part->alignment <= UINT32_MAX)) return status;
    return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "general.alignment is %" PRId64, part->alignment);
}

/* Leaves the tensor's offset in `bytes`, until place_tensor knows where the data starts. */
static isobit_status read_descriptor(gguf_cursor *cursor, isobit_gguf_tensor *tensor) {
    int64_t rank = 0, kind = 0, values = 0;
    isobit_status status = isobit_gguf_read_integer(cursor, ISOBIT_GGUF_U32, &rank);
    if (!status && rank > ISOBIT_GGUF_MAX_RANK)
        return ISOBIT_FAIL(ISOBIT_ERROR_LIMIT, "its rank of %" PRId64 " is past the limit of %d",
                           rank, ISOBIT_GGUF_MAX_RANK);
    tensor->rank = (int32_t)rank;
    for (int64_t axis = rank - 1; axis >= 0 && !status; axis--) {
        status = isobit_gguf_read_integer(cursor, ISOBIT_GGUF_U64, &tensor->shape[axis]);
        if (tensor->shape[axis] < 0) tensor->shape[axis] = INT64_MAX; /* it was 2^63 or more */
    }
    if (!status) status = isobit_count_elements("its shape", tensor->shape, rank, &values);
    if (!status)
        status = isobit_count_elements("its shape", tensor->shape, rank - 1, &tensor->rows);
    tensor->columns = rank ? tensor->shape[rank - 1] : 1;
    if (!status) status = isobit_gguf_read_integer(cursor, ISOBIT_GGUF_U32, &kind);
    tensor->kind = (isobit_kind)kind;
    return status ? status : isobit_gguf_read_integer(cursor, ISOBIT_GGUF_U64, &tensor->bytes);
}

static isobit_status place_tensor(const gguf_part *part, int64_t data_start,
                                  isobit_gguf_tensor *tensor) {
    int64_t offset = tensor->bytes, row_bytes = 0;
    bool known = isobit_find_kind(tensor->kind) != NULL;
    isobit_status status =
        known ? isobit_measure_rows(tensor->kind, tensor->rows, tensor->columns, &row_bytes)
              : ISOBIT_OK;
    if (status) return status;
    tensor->bytes = tensor->rows * row_bytes;
    if (offset < 0 || offset > part->size - data_start - tensor->bytes)
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT,
                           "its data runs past the end: the file is truncated or damaged");
    if (offset % part->alignment)
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "its offset is not a multiple of the alignment");
    tensor->data = known ? part->bytes + data_start + offset : NULL;
    return ISOBIT_OK;
}

isobit_status isobit_gguf_parse(gguf_part *part) {
    gguf_cursor cursor = {part->bytes, part->size};
    isobit_status status = read_header(&cursor, part);
    if (!status) status = read_metadata(&cursor, part);
    if (!status) status = read_alignment(part);
    for (int64_t i = 0; i < part->tensor_count && !status; i++) {
        isobit_gguf_tensor *tensor = &part->tensors[i];
        status = read_name(&cursor, &tensor->name);
        if (!status) status = in_entry(read_descriptor(&cursor, tensor), "tensor", tensor->name);
    }
    if (status) return status;
    int64_t data_start = isobit_round_up(part->size - cursor.left, part->alignment);
    for (int64_t i = 0; i < part->tensor_count && !status; i++) {
        isobit_gguf_tensor *tensor = &part->tensors[i];
        status = in_entry(place_tensor(part, data_start, tensor), "tensor", tensor->name);
    }
    return status;
}

void isobit_gguf_free_part(gguf_part *part) {
    for (int64_t i = 0; i < part->metadata_count; i++) free((char *)part->keys[i].text);
    for (int64_t i = 0; i < part->tensor_count; i++) free((char *)part->tensors[i].name);
    free(part->metadata);
    free(part->keys);
    free(part->tensors);
}
