/* Profiles that test_profile.c reads from replayed files, and test_plan.c plans for. */
#ifndef ISOBIT_TESTS_MACHINES_H
#define ISOBIT_TESTS_MACHINES_H

#include <isobit/hardware.h>

#define MACHINE(cpus, l1_kib, l2_kib, l3_mib, ...)                                                 \
    {                                                                                              \
        .cores = (cpus), .online_cores = (cpus), .l1_bytes = (l1_kib) << 10,                       \
        .l2_bytes = (l2_kib) << 10, .l3_bytes = (l3_mib) << 20, __VA_ARGS__                        \
    }

/* 96 cores with SMT, eight to a chiplet. */
static const isobit_hardware chiplet_server =
    MACHINE(192, 32, 1024, 32, .cpus_per_core = 2, .cpus_per_l2 = 2, .cpus_per_l3 = 16);

/* Six fast cores with SMT, and eight slow ones. */
static const isobit_hardware hybrid_laptop =
    MACHINE(20, 48, 1280, 24, .cpus_per_core = 2, .cpus_per_l2 = 2, .cpus_per_l3 = 20,
            .efficiency_cores = 8);

static const isobit_hardware arm_server =
    MACHINE(64, 64, 1024, 32, .cpus_per_core = 1, .cpus_per_l2 = 1, .cpus_per_l3 = 64);

#endif
