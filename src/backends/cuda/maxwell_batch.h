/* Shots that go through a Maxwell pass together, each step of all of them in one launch.
 *
 * A shot has a block of workspace on the GPU, and a block of tables that the host fills in as it
 * does for the CPU. */
#ifndef ISOBIT_BACKENDS_CUDA_MAXWELL_BATCH_H
#define ISOBIT_BACKENDS_CUDA_MAXWELL_BATCH_H

#include "backends/cuda/maxwell_model.h"

/* What a pass asks of a batch. */
typedef struct maxwell_pass_needs {
    const wave_model *model;
    const char *coefficients; /* a copy of the model's, on the GPU */
    wave_buffer_sizes buffers;
    int64_t staging_bytes; /* for each shot */
    double sweeps;
    int64_t start;                    /* the first sample */
    const int32_t *initial_exponents; /* [shot]; NULL from rest */
} maxwell_pass_needs;

/* What a shot's second field needs besides the tables of a wave_shot. */
typedef struct maxwell_scales {
    double factors[2][2]; /* of isobit_wave_split_scale, for each term */
    int32_t exponent;
} maxwell_scales;

typedef struct maxwell_tables {
    wave_shot shot; /* its exponents[-1] is the initial one */
    maxwell_scales *scales;
} maxwell_tables;

/* A state, and the one that the next step writes: the same, unless both halves are one kernel. */
typedef struct maxwell_field {
    shot_array now, next;
} maxwell_field;

typedef struct maxwell_batch {
    isobit_cuda_job *job;
    maxwell_pass_needs needs;
    int64_t capacity, first, count; /* of shots */
    maxwell_step_args plain;        /* the grid, the medium and the threads' shares */
    int64_t step_threads;

    shot_array workspace, frames, terms, staging;
    maxwell_field field, second_field;
    shot_array tables, host_tables;
    maxwell_tables layout; /* the first shot's, on the host */
    int64_t unreported_work, unreported_launches;
} maxwell_batch;

/* Some steps of the first field, from the sources. */
typedef struct maxwell_sweep {
    wave_sweep_mode mode;
    bool bf16, unstretch;
    shot_array frames; /* from the first of these steps on; may be null */
    int64_t frame_bytes;
    char *traces; /* of all shots, or NULL */
} maxwell_sweep;

static inline shot_array shifted(shot_array array, int64_t bytes) {
    return (shot_array){array.first ? array.first + bytes : NULL, array.shot_bytes};
}

/* The batch's part of an array that has `shot_bytes` for each shot of the call. */
static inline shot_array batch_part(const maxwell_batch *batch, const void *all,
                                    int64_t shot_bytes) {
    return shifted((shot_array){(char *)all, shot_bytes}, batch->first * shot_bytes);
}

static inline char *shot_part(shot_array array, int64_t index) {
    return array.first + index * array.shot_bytes;
}

/* After the host has resampled a table, which may have stopped the call halfway. */
static inline bool isobit_maxwell_goes_on(const maxwell_batch *batch) {
    if (!batch->job->status) batch->job->status = isobit_stopped(batch->job->context);
    return !batch->job->status;
}

/* The least that a batch takes of the GPU's memory. */
int64_t isobit_maxwell_least_bytes(const maxwell_pass_needs *needs);

/* Takes as many shots as fill the GPU and fit in its memory, so get all other workspace first. */
maxwell_batch isobit_maxwell_open_batch(isobit_cuda_job *job, maxwell_pass_needs needs);

/* Goes on to the next shots, with clear workspace, and their points, drives and exponents in the
 * host's tables. False after the last, or once the job has failed. */
bool isobit_maxwell_next_batch(maxwell_batch *batch);

maxwell_tables isobit_maxwell_tables(const maxwell_batch *batch, int64_t index);
void isobit_maxwell_send_tables(maxwell_batch *batch);

/* Where the GPU has what the host has at `in_tables`, an address in the first shot's tables. */
shot_array isobit_maxwell_sent(const maxwell_batch *batch, const void *in_tables);

/* The first field's exponent, once so many steps are done. */
shot_array isobit_maxwell_exponent(const maxwell_batch *batch, int64_t steps);

/* The sources, with a step's values in one of the first shot's tables of [step][source]. */
maxwell_points isobit_maxwell_sources(const maxwell_batch *batch, const double *table,
                                      int64_t step);

/* The receivers, with their values in `traces` of all the shots, if `step` gives them any. */
maxwell_points isobit_maxwell_receivers(const maxwell_batch *batch, const void *traces,
                                        int64_t step);

/* One step of a field. `args` start from `plain`. */
void isobit_maxwell_step(maxwell_batch *batch, maxwell_field *field, maxwell_step_args *args);

/* As isobit_wave_march. */
void isobit_maxwell_march(maxwell_batch *batch, maxwell_sweep sweep, int64_t from, int64_t to);

/* Copies `bytes` of each shot. */
void isobit_maxwell_copy(const maxwell_batch *batch, shot_array to, shot_array from, int64_t bytes);

/* Launches "spread" or "fold" between the model's cells and one of the terms. */
void isobit_maxwell_map_cells(const maxwell_batch *batch, const char *kernel, int64_t threads,
                              const void *cells, int term);

/* Copies a result to the caller's array, in either place, once every kernel has finished. */
void isobit_maxwell_copy_result(isobit_cuda_job *job, void *to, const void *from, int64_t bytes);

typedef void maxwell_pass(isobit_cuda_job *job, const wave_call *call);
maxwell_pass isobit_maxwell_forward, isobit_maxwell_born, isobit_maxwell_linearize,
    isobit_maxwell_backward;

#endif
