/* The order of every dense sum, for a reference that meets its terms one by one. */
#ifndef ISOBIT_NUMERICS_ORDERED_SUM_H
#define ISOBIT_NUMERICS_ORDERED_SUM_H

#include "numerics/order.h"
#include "numerics/real.h"

typedef struct ordered_sum {
    real run, group, total;
    int64_t terms;
} ordered_sum;

/* A run starts from +0. The others start from their first term, which is -0 plus that term. */
static inline ordered_sum start_sum(void) { return (ordered_sum){0, (real)-0.0, (real)-0.0, 0}; }

static inline void add_product(ordered_sum *sum, real a, real b) {
    if (sum->terms && sum->terms % ISOBIT_RUN == 0) sum->group += sum->run, sum->run = 0;
    if (sum->terms && sum->terms % ISOBIT_GROUP == 0)
        sum->total += sum->group, sum->group = (real)-0.0;
    sum->run = real_fma(a, b, sum->run);
    sum->terms++;
}

static inline void add_term(ordered_sum *sum, real term) { add_product(sum, term, 1); }

static inline real end_sum(const ordered_sum *sum) { return sum->total + (sum->group + sum->run); }

#endif
