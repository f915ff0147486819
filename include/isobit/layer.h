/* For a layer that calls isobit on a program's behalf, as the BLAS drop-in does. */
#ifndef ISOBIT_LAYER_H
#define ISOBIT_LAYER_H

#include <isobit/core.h>

/* No call raises a floating-point exception flag. This gives those that the calling thread's calls
 * have withheld since it last asked, as a set of FE_INVALID, FE_DIVBYZERO, FE_OVERFLOW and
 * FE_UNDERFLOW. It covers the formulas of BLAS on the CPU, and leaves out a flag that was set
 * already. */
ISOBIT_API int32_t isobit_take_exceptions(void);

/* The lasting address of a count, to be loaded atomically. While it is zero, no thread overrides
 * the backend, the instruction set, the fidelity or the trace. */
ISOBIT_API const int32_t *isobit_overriding_threads(void);

#endif
