/* Memory that a job frees at its end, and the caller's host array that it is a copy of. */
#ifndef ISOBIT_BACKENDS_CUDA_ALLOCATION_H
#define ISOBIT_BACKENDS_CUDA_ALLOCATION_H

#include "backends/cuda/job.h"

typedef struct isobit_cuda_allocation {
    struct isobit_cuda_allocation *next;
    char *on_device, *on_host; /* owned; either may be NULL */
    int64_t bytes;
    isobit_view input;  /* the host array that it copies, if `data` is set */
    isobit_view output; /* and the one that it stands for */
    bool gathered;      /* the output is held row after row, and not as it lies on the host */
    int64_t low, high;
} isobit_cuda_allocation;

/* NULL if the job has failed, or fails here. */
isobit_cuda_allocation *isobit_cuda_allocate(isobit_cuda_job *job, int64_t device_bytes);

/* Copies the outputs to the host. */
void isobit_cuda_download_outputs(isobit_cuda_job *job);

#endif
