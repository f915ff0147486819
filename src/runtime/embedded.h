/* Kernel sources that cmake/embed.cmake puts in the library, for a compiler at run time. */
#ifndef ISOBIT_RUNTIME_EMBEDDED_H
#define ISOBIT_RUNTIME_EMBEDDED_H

typedef struct isobit_embedded {
    int count;
    const char *const *names; /* paths from src, as an #include has them */
    const char *const *texts;
    const char *digest; /* of all names and texts, in 16 hexadecimal digits */
} isobit_embedded;

#endif
