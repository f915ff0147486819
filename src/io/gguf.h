/* The GGUF reader's parts: gguf_value.c reads values, gguf_part.c one file, gguf.c the whole. */
#ifndef ISOBIT_IO_GGUF_H
#define ISOBIT_IO_GGUF_H

#include <isobit/gguf.h>
#include <stdbool.h>

/* The unread part of some bytes. */
typedef struct gguf_cursor {
    const uint8_t *at;
    int64_t left;
} gguf_cursor;

/* Reads a value of a type, checking all that it holds, and moves past it. */
isobit_status isobit_gguf_read_value(gguf_cursor *cursor, uint32_t type, isobit_gguf_value *value);

/* Reads an integer of a type. A U64 past INT64_MAX comes out negative. */
isobit_status isobit_gguf_read_integer(gguf_cursor *cursor, isobit_gguf_type type,
                                       int64_t *integer);

const char *isobit_gguf_type_name(isobit_gguf_type type);

/* A name's place in a list. */
typedef struct gguf_name {
    const char *text;
    int64_t index;
} gguf_name;

/* Sorts by text, and refuses a repeated one, which is a `subject`. */
isobit_status isobit_gguf_sort_names(gguf_name *names, int64_t count, const char *subject);

/* The index of `text` in a sorted list, or -1. */
int64_t isobit_gguf_look_up(const gguf_name *names, int64_t count, const char *text);

/* One file. It owns its lists and their names, but not its bytes. */
typedef struct gguf_part {
    const uint8_t *bytes;
    int64_t size, version, alignment, metadata_count, tensor_count;
    isobit_gguf_value *metadata;
    gguf_name *keys; /* sorted */
    isobit_gguf_tensor *tensors;
} gguf_part;

/* Parses `bytes` and `size` into a part that is otherwise zero. Free it even after a failure. */
isobit_status isobit_gguf_parse(gguf_part *part);
void isobit_gguf_free_part(gguf_part *part);

/* An integer under `key`, or `*integer` as it was if there is no such key. */
isobit_status isobit_gguf_optional_integer(const gguf_part *part, const char *key,
                                           int64_t *integer);

#endif
