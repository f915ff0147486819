/* Runs the passes on the definition of a step. */
#include "backends/reference/kernels.h"
#include "wave/sweep.h"

static void run_sweep(const wave_sweep *sweep, wave_team *team) {
    (sweep->grid->precision == ISOBIT_F32 ? isobit_wave_reference_f32
                                          : isobit_wave_reference_f64)(sweep, team);
}

isobit_status isobit_reference_maxwell(const void *call, isobit_context *context) {
    return isobit_wave_run(call, run_sweep, 1, context);
}
