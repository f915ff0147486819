#include <inttypes.h>
#include <string.h>

#include "io/gguf.h"
#include "runtime/error.h"
#include "runtime/float_mode.h"

enum { MAX_NESTING = 16 };

static const struct {
    const char *name;
    int size; /* the least that a value takes */
    bool is_signed;
} types[] = {{"u8", 1, false},     {"i8", 1, true},      {"u16", 2, false}, {"i16", 2, true},
             {"u32", 4, false},    {"i32", 4, true},     {"f32", 4, false}, {"bool", 1, false},
             {"string", 8, false}, {"array", 12, false}, {"u64", 8, false}, {"i64", 8, true},
             {"f64", 8, false}};

const char *isobit_gguf_type_name(isobit_gguf_type type) { return types[type].name; }

static isobit_status check_type(uint32_t type) {
    if (type < ISOBIT_COUNT(types)) return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "value type %u is unknown", type);
}

static void skip(gguf_cursor *cursor, int64_t bytes) { cursor->at += bytes, cursor->left -= bytes; }

isobit_status isobit_gguf_read_integer(gguf_cursor *cursor, isobit_gguf_type type,
                                       int64_t *integer) {
    int size = types[type].size;
    if (cursor->left < size) return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "the file is truncated");
    uint64_t word = 0, sign = types[type].is_signed ? UINT64_C(1) << (8 * size - 1) : 0;
    memcpy(&word, cursor->at, (size_t)size);
    *integer = (int64_t)((word ^ sign) - sign);
    skip(cursor, size);
    return ISOBIT_OK;
}

/* A count of things that take at least `size` bytes each. */
static isobit_status read_count(gguf_cursor *cursor, int size, int64_t *count) {
    isobit_status status = isobit_gguf_read_integer(cursor, ISOBIT_GGUF_U64, count);
    if (status || (*count >= 0 && *count <= cursor->left / size)) return status;
    return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT,
                       "a length of %" PRIu64
                       " runs past the end: the file is truncated or damaged",
                       (uint64_t)*count);
}

static double widen(const uint8_t *bytes) {
    float narrow = 0;
    isobit_float_mode mode = isobit_enter_float_mode();
    memcpy(&narrow, bytes, sizeof narrow);
    volatile double wide = narrow;
    isobit_leave_float_mode(mode);
    return wide;
}

static isobit_status read_scalar(gguf_cursor *cursor, isobit_gguf_value *value) {
    value->data = cursor->at;
    int64_t word = 0;
    isobit_status status = isobit_gguf_read_integer(cursor, value->type, &word);
    if (status) return status;
    if (value->type == ISOBIT_GGUF_F32)
        value->real = widen(value->data);
    else if (value->type == ISOBIT_GGUF_F64)
        memcpy(&value->real, value->data, sizeof value->real);
    else
        value->integer = value->type == ISOBIT_GGUF_BOOL ? word != 0 : word;
    return ISOBIT_OK;
}

static isobit_status read_string(gguf_cursor *cursor, isobit_gguf_value *value) {
    isobit_status status = read_count(cursor, 1, &value->count);
    value->data = cursor->at;
    if (!status) skip(cursor, value->count);
    return status;
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_NESTING deep */
static isobit_status read_array(gguf_cursor *cursor, int depth, isobit_gguf_value *value) {
    if (depth == MAX_NESTING)
        return ISOBIT_FAIL(ISOBIT_ERROR_LIMIT, "arrays are nested more than %d deep", MAX_NESTING);
    int64_t type = 0;
    isobit_status status = isobit_gguf_read_integer(cursor, ISOBIT_GGUF_U32, &type);
    if (!status) status = check_type((uint32_t)type);
    if (!status) status = read_count(cursor, types[type].size, &value->count);
    if (status) return status;
    value->element_type = (isobit_gguf_type)type;
    value->data = cursor->at;
    if (type != ISOBIT_GGUF_STRING && type != ISOBIT_GGUF_ARRAY) {
        skip(cursor, value->count * types[type].size);
        return ISOBIT_OK;
    }
    isobit_gguf_value element;
    for (int64_t i = 0; i < value->count && !status; i++)
        status = type == ISOBIT_GGUF_STRING ? read_string(cursor, &element)
                                            : read_array(cursor, depth + 1, &element);
    return status;
}

isobit_status isobit_gguf_read_value(gguf_cursor *cursor, uint32_t type, isobit_gguf_value *value) {
    isobit_status status = check_type(type);
    if (status) return status;
    *value = (isobit_gguf_value){.type = (isobit_gguf_type)type};
    status = type == ISOBIT_GGUF_STRING  ? read_string(cursor, value)
             : type == ISOBIT_GGUF_ARRAY ? read_array(cursor, 0, value)
                                         : read_scalar(cursor, value);
    if (!status) value->bytes = cursor->at - (const uint8_t *)value->data;
    return status;
}

isobit_status isobit_gguf_next_element(isobit_gguf_value *array, isobit_gguf_value *element) {
    isobit_gguf_value rest, first;
    isobit_status status = isobit_import_struct(&rest, sizeof rest, array);
    if (status) return status;
    if (rest.type != ISOBIT_GGUF_ARRAY || rest.count <= 0)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "the value is not an array with elements left");
    gguf_cursor cursor = {rest.data, rest.bytes};
    status = isobit_gguf_read_value(&cursor, rest.element_type, &first);
    if (!status) status = isobit_export_struct(element, &first, sizeof first);
    if (status) return status;
    rest.count--, rest.data = cursor.at, rest.bytes = cursor.left;
    return isobit_export_struct(array, &rest, sizeof rest);
}
