/* The exported names. */
#include "dropin/dropin.h"

BLAS_ROUTINES(BLAS_DEFINE_SYMBOLS)
