/* A Maxwell model on a GPU: its grid, its checks and its coefficients. */
#ifndef ISOBIT_BACKENDS_CUDA_MAXWELL_MODEL_H
#define ISOBIT_BACKENDS_CUDA_MAXWELL_MODEL_H

#include "backends/cuda/job.h"
#include "backends/cuda/kernels/maxwell.h"
#include "wave/passes.h"

/* Launches maxwell_NAME, for a precision, with at least so many threads. */
void isobit_maxwell_launch(isobit_cuda_job *job, isobit_precision precision, const char *name,
                           int64_t threads, const void *args, size_t args_size);

maxwell_grid isobit_maxwell_grid(const wave_grid *grid);

/* A model's coefficients are one block, and the GPU's copy has the same layout. */
int64_t isobit_maxwell_coefficient_bytes(const wave_model *model);

static inline char *coefficients_of(const wave_model *model) { return model->medium.retain[0]; }

static inline char *coefficient_in(const char *copy, const wave_model *model, const char *on_host) {
    return on_host ? (char *)copy + (on_host - coefficients_of(model)) : NULL;
}

/* Fills in the GPU's copy for a model that is carved. The host's whole arrays are left alone,
 * unless it is to `keep` them. */
void isobit_maxwell_build_model(isobit_cuda_job *job, wave_model *model, char *copy, bool keep);

void isobit_maxwell_scan(isobit_cuda_job *job, const wave_call *call);

#endif
