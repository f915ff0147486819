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

/* Another library's threads. It calls `member` once with each index below `count`, at the same time
 * or in turn, and returns when all have. Index 0 must run on the calling thread. */
typedef void (*isobit_member_fn)(int64_t index, void *work);
typedef void (*isobit_team_fn)(int64_t count, isobit_member_fn member, void *work);

/* The calling thread's calls will share their work among this team, and not with isobit's own pool,
 * so that the two never compete for cores. NULL ends that. */
ISOBIT_API isobit_status isobit_borrow_team(isobit_team_fn team);

#endif
