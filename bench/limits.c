/* Loops that run at the machine's limits, per instruction set and precision. */
#include <isobit/core.h>

#include "numerics/vector/vector.h"

enum { CHAINS = REGISTERS * 3 / 4 };

/* Returns the number of floating-point operations. */
ISOBIT_API double VARIANT(fma_peak)(int64_t rounds);
double VARIANT(fma_peak)(int64_t rounds) {
    volatile real seed = 0;
    vec factor = vsplat(seed), sums[CHAINS];
    UNROLL(i, CHAINS) {
        sums[i] = vsplat(seed);
    }
    for (int64_t round = 0; round < rounds; round++)
        UNROLL(i, CHAINS) {
            sums[i] = vfma(factor, factor, sums[i]);
        }
    UNROLL(i, CHAINS) {
        seed += sums[i][0];
    }
    int64_t operations = 2 * CHAINS * LANES * rounds;
    return (double)operations;
}

/* Reads four streams at once, which draws more from memory than one does. */
ISOBIT_API double VARIANT(read_all)(const real *data, int64_t count);
double VARIANT(read_all)(const real *data, int64_t count) {
    vec sums[4] = {0};
    for (int64_t i = 0; i + LINE <= count / 4; i += LINE)
        UNROLL(stream, 4) {
            sums[stream] += vload(data + stream * (count / 4) + i);
        }
    return (sums[0] + sums[1] + sums[2] + sums[3])[0];
}
