/* All that the library keeps for a thread.
 *
 * None of it is _Thread_local. In a library that dlopen loaded, glibc allocates those at a thread's
 * first use, and aborts the process if it cannot. */
#ifndef ISOBIT_RUNTIME_THREAD_LOCALS_H
#define ISOBIT_RUNTIME_THREAD_LOCALS_H

#include <isobit/layer.h>

#include "runtime/scratch.h"
#include "runtime/settings.h"

enum { ISOBIT_MESSAGE_BYTES = 1024 };

typedef struct isobit_thread_locals {
    isobit_thread_state state;
    struct {
        void *blocks[ISOBIT_SCRATCH_DEPTH]; /* freed with the thread */
        int64_t bytes[ISOBIT_SCRATCH_DEPTH];
        int depth;
    } scratch;
    uint32_t exceptions; /* withheld, and not yet taken */
    isobit_team_fn team;
    void *gpu_stream;
    char gpu_refusal[384];
    char message[ISOBIT_MESSAGE_BYTES];
} isobit_thread_locals;

/* The calling thread's, which start as zeros; or NULL while there is no memory for them. */
isobit_thread_locals *isobit_locals(void);

#endif
