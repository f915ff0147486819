/* Arrays that stay on an NVIDIA GPU between calls.
 *
 * An address within a buffer can stand wherever GEMM, a map, the quantized product, distances,
 * edges or a Maxwell call takes an array: docs/cuda.md lists them. Such a call runs on that GPU or
 * fails, and copies whichever of its arrays are on the host. Other functions refuse the address.
 * On a GPU, elements must be aligned to their size.
 *
 * A call is queued on the calling thread's stream. If none of its results is on the host, it may
 * return before it has run; a fault then shows in a later call. */
#ifndef ISOBIT_CUDA_H
#define ISOBIT_CUDA_H

#include <isobit/core.h>

typedef struct isobit_buffer isobit_buffer;

/* Allocates on the cuda backend's device `device`. Fails with the gates if that cannot serve. */
ISOBIT_API isobit_status isobit_buffer_create(int32_t device, int64_t bytes,
                                              isobit_buffer **buffer);

/* Makes known memory that the caller owns, in the device's primary context, which the CUDA runtime
 * and PyTorch use. Buffers may overlap. */
ISOBIT_API isobit_status isobit_buffer_wrap(int32_t device, void *address, int64_t bytes,
                                            isobit_buffer **buffer);

/* Waits for the device before it frees created memory. Wrapped memory is only forgotten. */
ISOBIT_API void isobit_buffer_free(isobit_buffer *buffer);

/* Never NULL for a created buffer. The host cannot read or write there. */
ISOBIT_API void *isobit_buffer_address(const isobit_buffer *buffer);

/* Copy from and to the host, in the stream's order. The host's side is done when they return. */
ISOBIT_API isobit_status isobit_buffer_write(isobit_buffer *buffer, int64_t offset,
                                             const void *from, int64_t bytes);
ISOBIT_API isobit_status isobit_buffer_read(const isobit_buffer *buffer, int64_t offset, void *to,
                                            int64_t bytes);

/* This thread's stream: a CUstream or cudaStream_t of the device that its calls use. At first it is
 * NULL, the legacy default stream. */
ISOBIT_API void isobit_cuda_set_stream(void *stream);
ISOBIT_API void *isobit_cuda_get_stream(void);

/* Waits for this thread's stream on a device, and reports a fault in what was queued. */
ISOBIT_API isobit_status isobit_cuda_wait(int32_t device);

/* The targets that the kernels are checked to compile for, such as "sm_90"; NULL past the last. */
ISOBIT_API const char *isobit_cuda_build_arch(int32_t index);

#endif
