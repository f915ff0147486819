/* The header of a .npy file is a Python dictionary literal with three keys. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "io/npy.h"
#include "runtime/check.h"
#include "runtime/error.h"

enum { WORD_BYTES = 32 };

const char *const isobit_npy_codes[ISOBIT_TYPE_SLOTS] = {[ISOBIT_F32] = "f4", [ISOBIT_F64] = "f8"};

static isobit_status malformed(const char *expected) {
    return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "the .npy header is malformed: expected %s", expected);
}

static bool accept(const char **at, const char *token) {
    *at += strspn(*at, " \t\r\n");
    if (strncmp(*at, token, strlen(token)) != 0) return false;
    *at += strlen(token);
    return true;
}

/* A short quoted word of printable characters, which is safe to show in a message. */
static bool accept_word(const char **at, char word[WORD_BYTES]) {
    if (!accept(at, "'") && !accept(at, "\"")) return false;
    char quote = (*at)[-1];
    size_t length = 0;
    for (; **at != quote; (*at)++) {
        if (**at < ' ' || **at > '~' || length == WORD_BYTES - 1) return false;
        word[length++] = **at;
    }
    word[length] = '\0';
    (*at)++;
    return true;
}

static isobit_status refuse_dtype(const char *descr, const char *code, bool takes_integers) {
    static const struct {
        char letter;
        bool sized;
        const char *name;
    } kinds[] = {{'f', true, "float"},       {'i', true, "int"},         {'u', true, "uint"},
                 {'c', true, "complex"},     {'b', false, "bool"},       {'O', false, "object"},
                 {'U', false, "str"},        {'S', false, "bytes"},      {'V', false, "void"},
                 {'M', false, "datetime64"}, {'m', false, "timedelta64"}};
    char name[WORD_BYTES] = "";
    for (int i = 0; i < ISOBIT_COUNT(kinds); i++) {
        if (kinds[i].letter != *code) continue;
        long bytes = strtol(code + 1, NULL, 10);
        isobit_append(name, sizeof name, "%s", kinds[i].name);
        if (kinds[i].sized && bytes > 0 && bytes <= 32)
            isobit_append(name, sizeof name, "%ld", 8 * bytes);
    }
    return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT,
                       "the dtype is %s ('%s'), but only %sfloat32 and float64 are supported",
                       *name ? name : "unknown", descr, takes_integers ? "integers, " : "");
}

static isobit_status parse_descr(const char **at, isobit_npy_array *array, bool *big_endian) {
    char descr[WORD_BYTES] = "";
    if (accept(at, "["))
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT,
                           "the dtype is structured, but only float32 and float64 are supported");
    if (!accept_word(at, descr)) return malformed("a dtype");
    const char *code = descr + (*descr && strchr("<>|=", *descr));
    *big_endian = *descr == '>';
    array->integer_bytes = 0;
    for (int type = 0; type < ISOBIT_TYPE_SLOTS; type++) {
        array->precision = (isobit_precision)type;
        if (isobit_npy_codes[type] && strcmp(code, isobit_npy_codes[type]) == 0) return ISOBIT_OK;
    }
    if (!array->takes_integers || strlen(code) != 2 || !strchr("iub", *code) ||
        !strchr("1248", code[1]))
        return refuse_dtype(descr, code, array->takes_integers);
    array->precision = ISOBIT_F64, array->is_signed = *code == 'i';
    array->integer_bytes = code[1] - '0';
    return ISOBIT_OK;
}

static isobit_status parse_order(const char **at, isobit_npy_array *array) {
    array->fortran_order = accept(at, "True");
    return array->fortran_order || accept(at, "False") ? ISOBIT_OK : malformed("True or False");
}

static isobit_status parse_shape(const char **at, isobit_npy_array *array) {
    if (!accept(at, "(")) return malformed("a shape");
    array->rank = 0;
    for (bool more = true; !accept(at, ")"); more = accept(at, ",")) {
        if (!more || !isdigit((unsigned char)**at)) return malformed("a size in the shape");
        if (array->rank == ISOBIT_NPY_MAX_RANK)
            return ISOBIT_FAIL(ISOBIT_ERROR_LIMIT, "the shape has more than %d dimensions",
                               ISOBIT_NPY_MAX_RANK);
        char *end = NULL;
        array->shape[array->rank++] = strtoll(*at, &end, 10); /* saturates, to be refused later */
        *at = end + (*end == 'L');                            /* as Python 2 wrote it */
    }
    return ISOBIT_OK;
}

isobit_status isobit_parse_npy_header(const char *text, isobit_npy_array *array, bool *big_endian) {
    enum { DESCR = 1, ORDER = 2, SHAPE = 4 };
    unsigned seen = 0;
    if (!accept(&text, "{")) return malformed("a dictionary");
    for (bool more = true; !accept(&text, "}"); more = accept(&text, ",")) {
        char key[WORD_BYTES];
        if (!more || !accept_word(&text, key) || !accept(&text, ":")) return malformed("a key");
        isobit_status status = ISOBIT_OK;
        if (strcmp(key, "descr") == 0)
            seen |= DESCR, status = parse_descr(&text, array, big_endian);
        else if (strcmp(key, "fortran_order") == 0)
            seen |= ORDER, status = parse_order(&text, array);
        else if (strcmp(key, "shape") == 0)
            seen |= SHAPE, status = parse_shape(&text, array);
        else
            status =
                ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "the .npy header has the unknown key '%s'", key);
        if (status) return status;
    }
    if (seen != (DESCR | ORDER | SHAPE)) return malformed("descr, fortran_order and shape");
    return isobit_count_elements("the shape", array->shape, array->rank, &array->count);
}
