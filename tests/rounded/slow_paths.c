/* The slow paths on any arguments, though few would reach them. */
#include "probe.h"
#include "rounded/functions.h"

/* A special case counts as certain. */
PROBE(probe_slow_path, isobit_rounded_function function, isobit_precision precision, int bits,
      int64_t count, const double *x, const double *y, double *results, bool *is_certain) {
    isobit_slow_fn *slow = bits == 128 ? isobit_slow_128 : isobit_slow_384;
    for (int64_t i = 0; i < count; i++)
        is_certain[i] = isobit_special_case(function, x[i], y[i], &results[i]) ||
                        slow(function, precision, x[i], y[i], &results[i]);
}
