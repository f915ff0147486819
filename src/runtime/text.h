/* Text from outside: a file's content, a path, a variable, a driver's message. */
#ifndef ISOBIT_RUNTIME_TEXT_H
#define ISOBIT_RUNTIME_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A character of UTF-8, or one byte that is part of none. */
typedef struct isobit_character {
    uint32_t code; /* or that byte */
    int bytes;
    bool is_valid;
} isobit_character;

/* The first of `size` bytes, which are at least one. */
isobit_character isobit_read_character(const char *text, size_t size);

static inline bool isobit_is_control(uint32_t code) {
    return code < ' ' || (code >= 0x7F && code <= 0x9F);
}

/* Writes \x1b or \u009b for a control or an invalid byte, and returns false for anything else. */
bool isobit_escape_character(isobit_character character, char escape[8]);

/* Copies text as valid UTF-8 that cannot drive a terminal, cutting it at `capacity`. Tabs, line
 * feeds and backslashes stay, so a copy of the copy is the same. */
void isobit_copy_printable(char *to, size_t capacity, const char *text);

#endif
