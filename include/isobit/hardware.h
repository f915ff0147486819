/* The hardware profile: probed once, and the source of thread counts and block sizes. */
#ifndef ISOBIT_HARDWARE_H
#define ISOBIT_HARDWARE_H

#include <isobit/core.h>

typedef struct isobit_hardware {
    size_t struct_size;
    const char *architecture; /* "x86_64", "aarch64" or "other" */
    char cpu[64];             /* the model's name, or empty */
    uint32_t isas;            /* bit i: isobit_isa i is usable under both the CPU and the OS */
    int32_t cores;            /* online_cores, within affinity and quota, less a Mac's slow ones */
    int64_t online_cores;
    int64_t l1_bytes, l2_bytes, l3_bytes; /* data caches that one core sees; 0 if unknown */
    int64_t memory_bytes;                 /* physical memory as limited by cgroups */
    int64_t byte_dot;   /* 1 with an instruction for 8-bit dot products: AVX-512 VNNI, or NEON's */
    const char *system; /* "linux", "macos" or "other" */
    /* Only Linux tells these; 0 if unknown. They count online CPUs, whatever the affinity. */
    int64_t cpus_per_core;            /* the SMT siblings of a fast core */
    int64_t cpus_per_l2, cpus_per_l3; /* those that share l2_bytes, and l3_bytes */
    int64_t efficiency_cores;         /* those of a much slower kind, which `cores` includes */
} isobit_hardware;

ISOBIT_API isobit_status isobit_get_hardware(isobit_hardware *hardware);

/* A GPU. A fact that its backend does not report is zero. */
typedef struct isobit_device {
    size_t struct_size;
    isobit_backend backend; /* cuda or metal */
    int32_t index;          /* among that backend's devices */
    char name[256];
    char architecture[64]; /* such as "sm_90" or "applegpu_g16s" */
    int64_t memory_bytes;
    int64_t working_set_bytes; /* the most that the system recommends to use */
    int64_t threads_per_group;
    int32_t generation;
    char class_letter[4]; /* a string of one letter or none */
} isobit_device;

/* The GPUs, whether or not they are admitted. Asking opens the driver of each backend that is not
 * switched off, so that a child forked afterwards cannot use it. */
ISOBIT_API int32_t isobit_device_count(void);
ISOBIT_API isobit_status isobit_get_device(int32_t position, isobit_device *device);

#endif
