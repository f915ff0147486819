/* One shot at a time: its buffers, its signals, and the scale of its fields.
 *
 * Fields are held times a power of two that keeps them far from both overflow and the flush. A
 * forward run's power depends on the currents so far and not on later ones, so that a run can be
 * cut anywhere without changing a bit. */
#ifndef ISOBIT_WAVE_SHOT_H
#define ISOBIT_WAVE_SHOT_H

#include "wave/terms.h"

/* What a pass needs for each running shot, beyond a state and the tables of signals. */
typedef struct wave_buffer_sizes {
    int64_t steps;
    bool recording; /* the state has the inverse filters */
    bool second;    /* a second state, with its terms and a table for the sources */
    int64_t frame_bytes;
    wave_extras extras; /* of the terms and, for mu_r, of the recording */
    int64_t own_bytes;  /* that the pass lays out itself */
} wave_buffer_sizes;

/* The buffers of one of the shots that run side by side. */
typedef struct wave_shot {
    const wave_model *model;
    wave_sweep_fn *run_sweep;
    isobit_context *context; /* a task's, while shots run side by side */
    int64_t index, steps;
    int file_error; /* an errno */

    char *state, *second_state, *frames, *own;
    wave_terms terms;
    int64_t second_bytes; /* of the second state, and of the terms that follow it */
    wave_points sources, receivers;
    wave_resistors resistors;
    /* The tables have one step more, for a backward pass: see isobit_wave_load_weights. */
    double *drive, *second_drive; /* [step][source]: the currents, resampled */
    double *samples;              /* [step][receiver] */
    int32_t exponent;             /* the state's */
    int32_t second_exponent;      /* a scattered field's */
    int32_t *exponents;           /* [step] */
} wave_shot;

typedef struct wave_pass {
    const wave_model *model;
    wave_buffer_sizes buffers;
    int64_t concurrent_shots;
    const void *job;
    void (*run)(const void *job, wave_shot *shot);
    void (*finish)(const void *job, wave_shot *shot); /* optional; in the order of the shots */
    double sweeps; /* how often the whole call goes through the steps */
} wave_pass;

/* How many shots should run side by side. */
int64_t isobit_wave_concurrent_shots(const wave_model *model, int64_t threads);
int64_t isobit_wave_shot_buffer_bytes(const wave_model *model, wave_buffer_sizes buffers);

wave_points isobit_wave_carve_points(const wave_grid *grid, int64_t count, wave_arena *arena);

/* Fills in the shot's sources and receivers. */
void isobit_wave_place_points(wave_shot *shot);

/* Allocates the buffers, and runs each shot with its points in place. */
isobit_status isobit_wave_run_shots(const wave_pass *pass, wave_sweep_fn *run_sweep,
                                    isobit_context *context);

/* Copies on the context's threads; from NULL, it clears. */
void isobit_wave_copy(isobit_context *context, void *to, const void *from, int64_t bytes);

/* Has the threads share the first touch of fresh memory, whose contents it leaves undefined. In a
 * sweep, each page fault would hold all of them up. */
void isobit_wave_touch(isobit_context *context, void *memory, int64_t bytes);

/* The exponent that brings a peak to between 2^10 and 2^11. */
int32_t isobit_wave_exponent_for(double peak);
double isobit_wave_gain(int32_t exponent);
double isobit_wave_peak(const double *values, int64_t count);

/* Resamples the shot's part of `currents`, from sample `start` on, into one of its tables. */
void isobit_wave_load_drive(const wave_shot *shot, const void *currents, int64_t start,
                            double *drive);

/* The transpose of that, from a table in reverse order of time. */
void isobit_wave_unload_drive(const wave_shot *shot, const double *reversed, void *currents);

/* Puts the shot's weights in `samples`, in reverse order of time. H comes first in a step, so in
 * reverse it belongs to the next one: its weights are emitted, and its sources heard, a step late.
 */
void isobit_wave_load_weights(const wave_shot *shot, const void *weights);

/* Fills in `exponents` from `drive`, going on from the state's exponent. */
void isobit_wave_plan_exponents(wave_shot *shot);

/* Loads the currents from their start, and puts the state at rest. */
void isobit_wave_begin(wave_shot *shot, int64_t state_size);

/* The loss that a source's resistance adds to eps_r in a step. */
double isobit_wave_resistor_loss(const isobit_wave_problem *p, int64_t source);

/* Writes the shot's part of `traces` from `samples`. */
void isobit_wave_store_traces(const wave_shot *shot, void *traces);

/* A sweep of the shot's first state, from its sources to its receivers. */
wave_sweep isobit_wave_forward_sweep(const wave_shot *shot);

/* A sweep of `state` in reversed time, from the weights at the receivers to the second drive. */
wave_sweep isobit_wave_backward_sweep(const wave_shot *shot, void *state, int32_t exponent);

/* Runs a forward sweep from step `from` up to `to`, rescaling the state where the exponent changes.
 * Frames are written at the scale of the last step. */
void isobit_wave_march(wave_shot *shot, wave_sweep sweep, int64_t from, int64_t to);

#endif
