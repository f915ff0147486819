#include "cli/trials.h"

#include "runtime/digest.h"
#include "runtime/dispatch.h"

const trial_suite *find_trials(isobit_formula formula) {
    static const trial_suite *const suites[] = {
        [ISOBIT_FORMULA_GEMM] = &gemm_trials,
        [ISOBIT_FORMULA_LINEAR] = &linear_trials,
        [ISOBIT_FORMULA_EXP] = &exp_trials,
        [ISOBIT_FORMULA_LOG] = &log_trials,
        [ISOBIT_FORMULA_LOG1P] = &log1p_trials,
        [ISOBIT_FORMULA_EXPM1] = &expm1_trials,
        [ISOBIT_FORMULA_SQRT] = &sqrt_trials,
        [ISOBIT_FORMULA_TANH] = &tanh_trials,
        [ISOBIT_FORMULA_SIN] = &sin_trials,
        [ISOBIT_FORMULA_COS] = &cos_trials,
        [ISOBIT_FORMULA_ERF] = &erf_trials,
        [ISOBIT_FORMULA_POW] = &pow_trials,
        [ISOBIT_FORMULA_SUM] = &sum_trials,
        [ISOBIT_FORMULA_MAX] = &max_trials,
        [ISOBIT_FORMULA_LOGSUMEXP] = &logsumexp_trials,
        [ISOBIT_FORMULA_SOFTMAX] = &softmax_trials,
        [ISOBIT_FORMULA_WINDOW_PRODUCT] = &window_product_trials,
        [ISOBIT_FORMULA_WINDOW_REDUCE] = &window_reduce_trials,
        [ISOBIT_FORMULA_BATCH_NORM] = &batch_norm_trials,
        [ISOBIT_FORMULA_GRAPH] = &graph_trials,
        [ISOBIT_FORMULA_DISTANCES] = &distances_trials,
        [ISOBIT_FORMULA_EDGES] = &edges_trials,
        [ISOBIT_FORMULA_H0] = &h0_trials,
        [ISOBIT_FORMULA_RIPS] = &rips_trials,
        [ISOBIT_FORMULA_MAXWELL_TM] = &maxwell_tm_trials,
        [ISOBIT_FORMULA_MAXWELL_3D] = &maxwell_3d_trials,
    };
    return suites[formula];
}

uint64_t trial_digest(trial_output output) { return isobit_digest(output.data, output.bytes); }

uint64_t pinned_digest(const trial_case *it, isobit_precision precision) {
    return it->pinned[precision == ISOBIT_F64];
}

uint64_t seeded_bits(uint64_t seed, int64_t index) {
    uint64_t z = seed + ((uint64_t)index + 1) * 0x9E3779B97F4A7C15U;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9U;
    z = (z ^ z >> 27) * 0x94D049BB133111EBU;
    return z ^ z >> 31;
}

void fill_seeded(isobit_precision precision, void *array, int64_t count, uint64_t seed, double low,
                 double span) {
    for (int64_t i = 0; i < count; i++)
        store_real(precision, array, i,
                   low + span * ((double)(seeded_bits(seed, i) >> 11) * 0x1p-53));
}

static isobit_buffer *placed[8];
static int placed_count;

/* If there is no copy, the case still runs on host data. */
const void *place_input(const void *data, int64_t bytes) {
    const isobit_conditions *conditions = &isobit_this_thread()->conditions;
    if (conditions->settings.backend != ISOBIT_BACKEND_CUDA || !conditions->one_multiprocessor ||
        placed_count == ISOBIT_COUNT(placed) ||
        isobit_buffer_create(0, bytes, &placed[placed_count]))
        return data;
    isobit_buffer *buffer = placed[placed_count++];
    return isobit_buffer_write(buffer, 0, data, bytes) ? data : isobit_buffer_address(buffer);
}

void release_placed(void) {
    while (placed_count) isobit_buffer_free(placed[--placed_count]);
}

/* The gates that a path fails beyond its backend's. Kernels with gates of their own are switched
 * off, but for the path's; with `unmeasured`, that is switched on if it lacks only a record. */
static uint32_t path_gates(const isobit_path *path, const isobit_conditions *conditions,
                           bool unmeasured, isobit_settings *overrides) {
    const isobit_backend_entry *backend = isobit_find_backend(path->backend);
    const isobit_kernel *own = NULL;
    for (const isobit_kernel *it = NULL; (it = isobit_next_gated_kernel(backend, it));) {
        if (it->isa == path->isa)
            own = it;
        else
            *isobit_switch_at(overrides, it->gates->setting) = ISOBIT_SWITCH_OFF;
    }
    if (!own) {
        if (path->isa == ISOBIT_ISA_AUTO || (conditions->isas & ISOBIT_BIT(path->isa))) return 0;
        bool capped = conditions->profile->isas & ISOBIT_BIT(path->isa);
        return ISOBIT_BIT(capped ? ISOBIT_GATE_OVERRIDE : ISOBIT_GATE_PLATFORM);
    }
    if (!isobit_is_ready(backend, conditions)) return 0;
    const char *detail = NULL;
    uint32_t gates = isobit_check_kernel_gates(own, &conditions->settings, &detail);
    if (!unmeasured || gates != ISOBIT_BIT(ISOBIT_GATE_UNMEASURED)) return gates;
    *isobit_switch_at(overrides, own->gates->setting) = ISOBIT_SWITCH_ON;
    return isobit_check_kernel_gates(own, overrides, &detail);
}

bool select_path(const isobit_path *path, int64_t threads, bool unmeasured, char *reason,
                 size_t capacity) {
    const isobit_backend_entry *backend = isobit_find_backend(path->backend);
    if (backend->dispatch != ISOBIT_DISPATCH_OFFERED && path->isa == ISOBIT_ISA_AUTO) {
        isobit_append(reason, capacity, "%s",
                      backend->dispatch == ISOBIT_DISPATCH_ELECTED
                          ? "it runs within the graph paths"
                          : "another runtime runs it");
        return false;
    }
    isobit_set_overrides(NULL); /* the user's own cap still holds */
    const isobit_conditions *conditions = &isobit_this_thread()->conditions;
    isobit_settings overrides = {.struct_size = sizeof overrides};
    if (unmeasured && backend->gpu &&
        *isobit_switch_of(backend->gpu, &conditions->settings) != ISOBIT_SWITCH_OFF) {
        *isobit_switch_of(backend->gpu, &overrides) = ISOBIT_SWITCH_ON;
        isobit_set_overrides(&overrides);
    }
    uint64_t gates = isobit_check_gates(backend, conditions).gates;
    gates |= path_gates(path, conditions, unmeasured, &overrides);
    if (gates) {
        isobit_append_names(reason, capacity, ISOBIT_NAMES_GATE, gates);
        return false;
    }
    overrides.threads = threads, overrides.backend = path->backend;
    overrides.isa = path->isa, overrides.fidelity = path->fidelity;
    isobit_set_overrides(&overrides);
    return true;
}
