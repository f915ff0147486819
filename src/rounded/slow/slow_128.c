#define WORDS 2
#include "rounded/slow/slow.h"

DEFINE_SLOW_PATH(isobit_slow_128)
