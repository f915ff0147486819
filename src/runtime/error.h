/* Failures, and the growable structs that cross the API. */
#ifndef ISOBIT_RUNTIME_ERROR_H
#define ISOBIT_RUNTIME_ERROR_H

#include <isobit/core.h>

#define ISOBIT_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define ISOBIT_BIT(member) (1U << (unsigned)(member))

/* Sets this thread's message. The arguments may include the current one. */
__attribute__((format(printf, 1, 2), cold)) void isobit_set_error(const char *format, ...);

/* Sets the message and evaluates to `status`. */
#define ISOBIT_FAIL(status, ...) (isobit_set_error(__VA_ARGS__), (status))

/* Appends to the string in `text`, cutting at `capacity`. */
__attribute__((format(printf, 3, 4))) void isobit_append(char *text, size_t capacity,
                                                         const char *format, ...);

/* Appends the names of the members whose bits are set, with commas between. */
void isobit_append_names(char *text, size_t capacity, isobit_vocabulary vocabulary, uint64_t set);

/* Copy between our struct of `size` bytes and a caller's, which may be older or newer. Fields that
 * one side lacks read as zero; a newer caller's non-zero field is refused, as is a struct on a GPU.
 */
isobit_status isobit_import_struct(void *ours, size_t size, const void *theirs);
isobit_status isobit_export_struct(void *theirs, const void *ours, size_t size);

#endif
