#include "dropin/arguments.h"

#include <stdio.h>

/* The program's own, or its BLAS's, where the process exports one. */
extern void xerbla_(const char *routine, const int64_t *position, size_t routine_length)
    __attribute__((weak, visibility("default")));

/* The name is in capitals, padded to six. A little-endian int64_t also reads right as 32 bits. */
void blas_report(const blas_caller *caller, int64_t position) {
    char name[sizeof caller->routine];
    int length = snprintf(name, sizeof name, "%-6s", caller->routine);
    for (char *c = name; *c; c++)
        if (*c >= 'a' && *c <= 'z') *c += 'A' - 'a';
    if (xerbla_)
        xerbla_(name, &position, (size_t)length);
    else
        fprintf(stderr, " ** On entry to %s parameter number %2d had an illegal value\n", name,
                (int)position);
}
