/* The layout of DLPack's tensors. A test holds it to DLPack's own header. */
#ifndef ISOBIT_PYTHON_DLPACK_H
#define ISOBIT_PYTHON_DLPACK_H

#include <stdint.h>

enum { DL_MAJOR = 1, DL_CUDA = 2, DL_READ_ONLY = 1, DL_IS_COPIED = 2 };

typedef struct dl_tensor {
    void *data;
    struct {
        int32_t device_type, device_id;
    } device;
    int32_t ndim;
    struct {
        uint8_t code, bits;
        uint16_t lanes;
    } dtype;
    int64_t *shape, *strides; /* strides count elements; before DLPack 1.2, NULL meant C order */
    uint64_t byte_offset;
} dl_tensor;

typedef struct dl_legacy {
    dl_tensor dl_tensor;
    void *manager_ctx;
    void (*deleter)(struct dl_legacy *);
} dl_legacy;

typedef struct dl_versioned {
    struct {
        uint32_t major, minor;
    } version;
    void *manager_ctx;
    void (*deleter)(struct dl_versioned *);
    uint64_t flags;
    dl_tensor dl_tensor;
} dl_versioned;

#endif
