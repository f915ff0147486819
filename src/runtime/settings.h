/* The process's defaults and each thread's state. */
#ifndef ISOBIT_RUNTIME_SETTINGS_H
#define ISOBIT_RUNTIME_SETTINGS_H

#include <isobit/hardware.h>
#include <isobit/settings.h>
#include <stdbool.h>

/* All that a decision about a call depends on. */
typedef struct isobit_conditions {
    const isobit_hardware *profile; /* NULL until the thread's first call */
    isobit_settings settings;
    uint32_t isas;       /* the profile's, under the cap */
    uint32_t candidates; /* isobit_find_candidates, which isobit_derive_conditions leaves empty */
    bool one_multiprocessor; /* plan for a GPU as if it had no more: verify sets it */
} isobit_conditions;

isobit_conditions isobit_derive_conditions(const isobit_hardware *profile,
                                           const isobit_settings *variables,
                                           const isobit_settings *overrides);

typedef struct isobit_thread_state {
    isobit_settings overrides;
    isobit_conditions conditions;
    isobit_run last_run;
    isobit_progress_fn progress;
    void *progress_user;
    bool is_shared; /* the defaults, for threads with no memory for their own; never written */
} isobit_thread_state;

/* The calling thread's state, with its conditions up to date. */
isobit_thread_state *isobit_this_thread(void);

#endif
