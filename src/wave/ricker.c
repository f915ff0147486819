#include <isobit/wave.h>
#include <math.h>

#include "runtime/check.h"
#include "runtime/float_mode.h"

/* exp(-a) for a >= 0, as 2^-k times a Taylor series. ln 2 is split so that k times its first part
 * is exact. */
static double decay(double a) {
    if (a > 700) return 0;
    int k = (int)(a / M_LN2 + 0.5);
    double x = (k * 0x1.62e42fee00000p-1 - a) + k * 0x1.a39ef35793c76p-33, sum = 1;
    for (int term = 14; term >= 1; term--) sum = 1 + sum * x / term;
    return ldexp(sum, -k);
}

static isobit_status fill(double frequency, double delay, double dt, int64_t nt, double *samples) {
    if (!(frequency > 0 && dt > 0 && isfinite(frequency) && isfinite(dt) && isfinite(delay)))
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                           "frequency (%g) and dt (%g) must be positive, and they and delay (%g) "
                           "finite",
                           frequency, dt, delay);
    isobit_status status = isobit_check_size("nt", nt);
    if (status) return status;
    if (nt && !samples) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "samples is null");
    status = isobit_require_host("samples", samples);
    if (status) return status;
    for (int64_t n = 0; n < nt; n++) {
        double phase = M_PI * (frequency * ((double)n * dt - delay)), a = phase * phase;
        double envelope = decay(a);
        samples[n] = envelope == 0 ? 0 : (1 - 2 * a) * envelope;
    }
    return ISOBIT_OK;
}

/* The arguments pass through volatile, so that no arithmetic moves ahead of the change of mode. */
isobit_status isobit_wave_ricker(double frequency, double delay, double dt, int64_t nt,
                                 double *samples) {
    volatile double given[] = {frequency, delay, dt};
    isobit_float_mode mode = isobit_enter_float_mode();
    isobit_status status = fill(given[0], given[1], given[2], nt, samples);
    isobit_leave_float_mode(mode);
    return status;
}
