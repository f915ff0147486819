#include "runtime/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "runtime/resident.h"
#include "runtime/text.h"
#include "runtime/thread_locals.h"

enum { MAX_STRUCT_BYTES = 1 << 16 };

const char *isobit_last_error(void) {
    const isobit_thread_locals *own = isobit_locals();
    return own ? own->message : "no memory for this thread's state";
}

/* A message may quote a file, a path or a variable. */
void isobit_set_error(const char *format, ...) {
    char text[ISOBIT_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    isobit_thread_locals *own = isobit_locals();
    if (own) isobit_copy_printable(own->message, sizeof own->message, text);
}

void isobit_append(char *text, size_t capacity, const char *format, ...) {
    size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, capacity - used, format, arguments);
    va_end(arguments);
}

static isobit_status read_struct_size(const void *theirs, size_t *size) {
    if (!theirs) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "the struct pointer is null");
    isobit_status status = isobit_require_host("the struct", theirs);
    if (status) return status;
    memcpy(size, theirs, sizeof *size);
    if (*size <= sizeof *size || *size > MAX_STRUCT_BYTES)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "struct_size is %zu: set it to sizeof the struct",
                           *size);
    return ISOBIT_OK;
}

isobit_status isobit_import_struct(void *ours, size_t size, const void *theirs) {
    size_t their_size = 0;
    isobit_status status = read_struct_size(theirs, &their_size);
    if (status) return status;
    for (size_t i = size; i < their_size; i++)
        if (((const char *)theirs)[i])
            return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                               "the struct sets a field that isobit %s does not have",
                               ISOBIT_VERSION);
    if (their_size < size) memset(ours, 0, size);
    memcpy(ours, theirs, their_size < size ? their_size : size);
    return ISOBIT_OK;
}

isobit_status isobit_export_struct(void *theirs, const void *ours, size_t size) {
    size_t their_size = 0;
    isobit_status status = read_struct_size(theirs, &their_size);
    if (status) return status;
    if (their_size > size) memset(theirs, 0, their_size);
    memcpy(theirs, ours, their_size < size ? their_size : size);
    memcpy(theirs, &their_size, sizeof their_size);
    return ISOBIT_OK;
}
