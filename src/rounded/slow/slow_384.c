#define WORDS 6
#ifndef ISOBIT_KEEP_LOOPS
#define ISOBIT_KEEP_LOOPS /* it is almost never reached */
#endif
#include "rounded/slow/slow.h"

DEFINE_SLOW_PATH(isobit_slow_384)
