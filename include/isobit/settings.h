/* Per-thread control over how calls run, and the record of what ran. */
#ifndef ISOBIT_SETTINGS_H
#define ISOBIT_SETTINGS_H

#include <isobit/core.h>

#define ISOBIT_MAX_THREADS 1024

typedef enum isobit_switch {
    ISOBIT_SWITCH_DEFAULT = 0,
    ISOBIT_SWITCH_OFF = 1,
    ISOBIT_SWITCH_ON = 2,
    ISOBIT_SWITCH_AUTO = 3
} isobit_switch;

/* As an override, a zero field leaves the choice to its ISOBIT_* variable or the default. */
typedef struct isobit_settings {
    size_t struct_size;
    int64_t threads;          /* at most this many; small calls use fewer */
    isobit_backend backend;   /* a named backend takes the call or fails it */
    isobit_isa isa;           /* a cap; one from another architecture has no effect */
    isobit_fidelity fidelity; /* the loosest that is allowed */
    isobit_switch trace;      /* a line on stderr for each call */
    /* GPUs: auto admits one with a record from `isobit verify --record`; on needs none. */
    isobit_switch cuda, metal, nax;
    int32_t reserved; /* zero */
} isobit_settings;

/* Replaces the calling thread's overrides. NULL clears them. */
ISOBIT_API isobit_status isobit_set_overrides(const isobit_settings *overrides);
ISOBIT_API isobit_status isobit_get_overrides(isobit_settings *overrides);

/* What the calling thread's next call runs with. No setting is zero. */
ISOBIT_API isobit_status isobit_get_settings(isobit_settings *settings);

typedef struct isobit_run {
    size_t struct_size;
    isobit_formula formula;
    isobit_precision precision;
    isobit_backend backend;
    isobit_isa isa;
    isobit_fidelity fidelity;
    int32_t threads; /* 0 on an NVIDIA GPU, and where a vendor library decides */
} isobit_run;

/* The calling thread's latest completed call. Before the first, `formula` is zero. */
ISOBIT_API isobit_status isobit_last_run(isobit_run *run);

/* Receives the share of the work that is done, from 0 to 1. A non-zero return cancels the call. */
typedef int (*isobit_progress_fn)(double fraction, void *user);

/* Long calls from this thread will run `callback` on this thread, at most 20 times a second.
 * Calls that it makes itself do not report. NULL removes it. */
ISOBIT_API void isobit_set_progress(isobit_progress_fn callback, void *user);

#endif
