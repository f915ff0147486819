/* Text that is written as snprintf writes it, and shapes and nodes in it. */
#ifndef ISOBIT_GRAPH_TEXT_H
#define ISOBIT_GRAPH_TEXT_H

#include <inttypes.h>

#include "graph/node.h"

typedef struct text {
    char *bytes;
    int64_t capacity, length; /* the length goes on past the capacity */
} text;

/* Checks a caller's buffer. */
isobit_status isobit_start_text(char *bytes, int64_t capacity, const int64_t *length, text *it);

__attribute__((format(printf, 2, 3))) void isobit_write(text *to, const char *format, ...);

/* As "[2, 3]". */
void isobit_write_list(text *to, const int64_t *numbers, int64_t count);

/* As "%7 = add %5, %6 : [2, 3]", with no end of line. */
void isobit_write_node(text *to, int64_t value, const node *it);

typedef struct shape_text {
    char bytes[22 * MAX_RANK + 4];
} shape_text;

shape_text isobit_shape_text(const shape *it);

#endif
