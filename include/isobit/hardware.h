/* The hardware profile: probed once, and the source of thread counts and block sizes. */
#ifndef ISOBIT_HARDWARE_H
#define ISOBIT_HARDWARE_H

#include <isobit/core.h>

typedef struct isobit_hardware {
    size_t struct_size;
    const char *architecture; /* "x86_64", "aarch64" or "other" */
    char cpu[64];             /* the model's name, or empty */
    uint32_t isas;            /* bit i: isobit_isa i is usable under both the CPU and the OS */
    int32_t cores;            /* online_cores as limited by affinity and cgroup quota */
    int64_t online_cores;
    int64_t l1_bytes, l2_bytes, l3_bytes; /* data caches that one core sees; 0 if unknown */
    int64_t memory_bytes;                 /* physical memory as limited by cgroups */
    int64_t byte_dot; /* 1 with an instruction for 8-bit dot products: AVX-512 VNNI, or NEON's */
} isobit_hardware;

ISOBIT_API isobit_status isobit_get_hardware(isobit_hardware *hardware);

#endif
