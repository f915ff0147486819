#include "io/decimal.h"

#include <stdlib.h>

#include "numerics/types.h"

static double parse_f32(const char *text, char **end) { return strtof(text, end); }
static double parse_f64(const char *text, char **end) { return strtod(text, end); }

#define PARSER(TYPE, suffix, stem) [TYPE] = stem##suffix,

double isobit_parse_decimal(isobit_precision precision, const char *text, char **end) {
    static double (*const parsers[ISOBIT_TYPE_SLOTS])(const char *, char **) = {
        ISOBIT_REAL_TYPES(PARSER, parse_)};
    return parsers[precision](text, end);
}
