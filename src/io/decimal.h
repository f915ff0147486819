/* Reals as decimal text. */
#ifndef ISOBIT_IO_DECIMAL_H
#define ISOBIT_IO_DECIMAL_H

#include <isobit/core.h>

/* As strtod, but rounded once, from the digits, to one of ISOBIT_REAL_TYPES. */
double isobit_parse_decimal(isobit_precision precision, const char *text, char **end);

#endif
