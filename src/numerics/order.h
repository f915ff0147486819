/* The order of every dense sum: chains over runs, runs added in groups, groups added in order. */
#ifndef ISOBIT_NUMERICS_ORDER_H
#define ISOBIT_NUMERICS_ORDER_H

#include <stdint.h>

#define ISOBIT_RUN INT64_C(256)
#define ISOBIT_GROUP (ISOBIT_RUN * ISOBIT_RUN)

#endif
