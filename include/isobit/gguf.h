/* Reads GGUF files, versions 2 and 3, by mapping them into memory. An open file is immutable, so
 * threads may share it. Every pointer that it gives lasts until it is closed. The files must not be
 * shortened meanwhile. */
#ifndef ISOBIT_GGUF_H
#define ISOBIT_GGUF_H

#include <isobit/quant.h>

#define ISOBIT_GGUF_MAX_RANK 8

typedef struct isobit_gguf isobit_gguf;

/* Any part of a split file opens the whole, with the first part's metadata. */
ISOBIT_API isobit_status isobit_gguf_open(const char *path, isobit_gguf **file);
ISOBIT_API void isobit_gguf_close(isobit_gguf *file);

typedef struct isobit_gguf_info {
    size_t struct_size;
    int64_t version, alignment, part_count, metadata_count, tensor_count;
} isobit_gguf_info;

ISOBIT_API isobit_status isobit_gguf_get_info(const isobit_gguf *file, isobit_gguf_info *info);

typedef struct isobit_gguf_tensor {
    size_t struct_size;
    const char *name;
    isobit_kind kind; /* may be unknown to this version: then `data` is NULL and `bytes` is 0 */
    int32_t rank;
    int64_t shape[ISOBIT_GGUF_MAX_RANK]; /* slowest axis first: the reverse of the file's order */
    int64_t rows, columns;               /* the last axis, and all the others as one */
    const void *data;
    int64_t bytes;
} isobit_gguf_tensor;

ISOBIT_API isobit_status isobit_gguf_get_tensor(const isobit_gguf *file, int64_t index,
                                                isobit_gguf_tensor *tensor);
ISOBIT_API isobit_status isobit_gguf_find_tensor(const isobit_gguf *file, const char *name,
                                                 isobit_gguf_tensor *tensor);

/* The values are the file's. */
typedef enum isobit_gguf_type {
    ISOBIT_GGUF_U8 = 0,
    ISOBIT_GGUF_I8 = 1,
    ISOBIT_GGUF_U16 = 2,
    ISOBIT_GGUF_I16 = 3,
    ISOBIT_GGUF_U32 = 4,
    ISOBIT_GGUF_I32 = 5,
    ISOBIT_GGUF_F32 = 6,
    ISOBIT_GGUF_BOOL = 7,
    ISOBIT_GGUF_STRING = 8,
    ISOBIT_GGUF_ARRAY = 9,
    ISOBIT_GGUF_U64 = 10,
    ISOBIT_GGUF_I64 = 11,
    ISOBIT_GGUF_F64 = 12
} isobit_gguf_type;

typedef struct isobit_gguf_value {
    size_t struct_size;
    const char *key; /* NULL for an element of an array */
    isobit_gguf_type type;
    isobit_gguf_type element_type; /* of an array */
    int64_t integer;               /* of an integer or a bool; cast a U64 back to uint64_t */
    double real;                   /* of an F32 or F64 */
    int64_t count;                 /* an array's elements, or a string's bytes */
    const void *data; /* as stored: a string has no terminator, and numbers may be misaligned */
    int64_t bytes;    /* at `data` */
} isobit_gguf_value;

ISOBIT_API isobit_status isobit_gguf_get_metadata(const isobit_gguf *file, int64_t index,
                                                  isobit_gguf_value *value);
ISOBIT_API isobit_status isobit_gguf_find_metadata(const isobit_gguf *file, const char *key,
                                                   isobit_gguf_value *value);

/* Takes the first element off `array`, whose `count` goes down by one. The file is not changed. */
ISOBIT_API isobit_status isobit_gguf_next_element(isobit_gguf_value *array,
                                                  isobit_gguf_value *element);

#endif
