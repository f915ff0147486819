/* Seeded cases, through which `verify` and `bench` exercise a formula without knowing it. */
#ifndef ISOBIT_CLI_TRIALS_H
#define ISOBIT_CLI_TRIALS_H

#include <isobit/isobit.h>
#include <stdbool.h>

#include "numerics/elements.h"

typedef struct trial_case {
    const char *name;
    uint64_t pinned[2]; /* the digests of the reference's output in f32 and f64 */
    const void *parameters;
} trial_case;

typedef struct trial_output {
    const void *data;
    int64_t bytes;
} trial_output;

typedef struct trial_suite {
    const trial_case *cases; /* for verify */
    int case_count;
    trial_case timed;      /* for bench */
    const char *rate_unit; /* of billions of `work` a second */
    double work;

    /* Makes a case's inputs. NULL if there is no memory; release it with free. */
    void *(*create)(const void *parameters, isobit_precision precision);
    /* Computes through the public API, under the thread's settings. It may be repeated. */
    isobit_status (*run)(void *trial, trial_output *output);
    /* Whether the latest output is within the formula's error bound. */
    bool (*within_envelope)(const void *trial);
} trial_suite;

extern const trial_suite gemm_trials, linear_trials;
extern const trial_suite exp_trials, log_trials, log1p_trials, expm1_trials, sqrt_trials,
    tanh_trials, sin_trials, cos_trials, erf_trials, pow_trials, sum_trials, max_trials,
    logsumexp_trials, softmax_trials, window_product_trials, window_reduce_trials,
    batch_norm_trials, graph_trials;
extern const trial_suite distances_trials, edges_trials, h0_trials, rips_trials;
extern const trial_suite maxwell_tm_trials, maxwell_3d_trials;

const trial_suite *find_trials(isobit_formula formula);

uint64_t trial_digest(trial_output output);

uint64_t pinned_digest(const trial_case *it, isobit_precision precision);

/* Output number `index` of the SplitMix64 generator. */
uint64_t seeded_bits(uint64_t seed, int64_t index);

/* Fills an array with numbers in [low, low + span) that use every bit of the precision. `low` and
 * `span` are small integers or powers of two. */
void fill_seeded(isobit_precision precision, void *array, int64_t count, uint64_t seed, double low,
                 double span);

/* For a run whose kernels differ for resident data: in verify's first pass on the cuda backend,
 * a copy of an input on the GPU, which lasts until release_placed; otherwise the input itself. */
const void *place_input(const void *data, int64_t bytes);
void release_placed(void);

/* Sets this thread's overrides so that calls take this very path. If they cannot, it returns false
 * and appends why. With `unmeasured`, a GPU is admitted unless it is switched off. */
bool select_path(const isobit_path *path, int64_t threads, bool unmeasured, char *reason,
                 size_t capacity);

#endif
