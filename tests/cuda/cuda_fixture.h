/* For tests of the cuda backend. Linking it turns the backend on, with the stand-ins. */
#ifndef ISOBIT_TESTS_CUDA_FIXTURE_H
#define ISOBIT_TESTS_CUDA_FIXTURE_H

#include "check.h"
#include "stand_in/cuda.h"

/* Names the backend. Calls in turn get either order of threads, on sm_90 and on sm_75. */
void use_cuda(void);

/* use_cuda twice, so with both orders. */
#define EACH_ORDER() for (int order = 0; order < 2 && (use_cuda(), true); order++)

/* Those that keep the backend off. */
uint64_t cuda_gates(void);

/* A buffer that holds a copy of `data`. */
isobit_buffer *resident_copy(const void *data, size_t bytes);

bool holds(const isobit_buffer *buffer, const void *expected, size_t bytes);

/* Each pinned case of a formula has its digest, in both orders. */
void check_pinned_cases(isobit_formula formula);

/* Every kernel of the modules whose names start so has run, and nothing is left on the device. */
void check_modules_were_covered(const char *module_start);

/* Runs `call` under each failure of each driver call that it makes. It computes on host data under
 * the thread's settings, and returns the status; when that is ISOBIT_OK it checks the result. It
 * must run before the process has opened the driver, since each fault takes a child of its own. */
void check_failures(isobit_status (*call)(void));

#endif
