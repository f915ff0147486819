/* Readers of environment variables. Each gives 0 for one that is unset, and warns and gives 0 for
 * a bad value. Call them once per variable. */
#ifndef ISOBIT_RUNTIME_VARIABLES_H
#define ISOBIT_RUNTIME_VARIABLES_H

#include <isobit/settings.h>

int32_t isobit_name_variable(const char *name, isobit_vocabulary vocabulary);
isobit_switch isobit_switch_variable(const char *name);

/* A thread count. Of a list such as OpenMP's "4,2" it takes the first. */
int64_t isobit_threads_variable(const char *name);

/* The same for a value, which may be NULL, with no warning. */
int64_t isobit_parse_threads(const char *value);

#endif
