/* The functions of this folder are called from Python alone, so they are declared as they are
 * defined. */
#ifndef ISOBIT_TESTS_ROUNDED_PROBE_H
#define ISOBIT_TESTS_ROUNDED_PROBE_H

#include <isobit/rounded.h>

#define PROBE(name, ...)                                                                           \
    ISOBIT_API void name(__VA_ARGS__);                                                             \
    void name(__VA_ARGS__)

#endif
