#define WORDS 6
#define ISOBIT_KEEP_LOOPS /* it is almost never reached */
#include "rounded/slow/slow.h"

DEFINE_SLOW_PATH(isobit_slow_384)
