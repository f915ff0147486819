/* Every fast path: estimate_NAME for f64, and single_NAME for f32. */
#ifndef ISOBIT_ROUNDED_FAST_FAST_H
#define ISOBIT_ROUNDED_FAST_FAST_H

#include "rounded/fast/piecewise.h"
#include "rounded/fast/roots.h"

#endif
