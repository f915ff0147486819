#include "runtime/settings.h"

#include <inttypes.h>
#include <isobit/layer.h>
#include <pthread.h>

#include "runtime/dispatch.h"
#include "runtime/profile.h"
#include "runtime/sizes.h"
#include "runtime/thread_locals.h"
#include "runtime/variables.h"

static isobit_settings process_variables;
static isobit_thread_state defaults = {.is_shared = true};

static void read_variables(void) {
    isobit_settings *read = &process_variables;
    read->backend = (isobit_backend)isobit_name_variable("ISOBIT_BACKEND", ISOBIT_NAMES_BACKEND);
    read->isa = (isobit_isa)isobit_name_variable("ISOBIT_ISA", ISOBIT_NAMES_ISA);
    read->fidelity =
        (isobit_fidelity)isobit_name_variable("ISOBIT_FIDELITY", ISOBIT_NAMES_FIDELITY);
    read->trace = isobit_switch_variable("ISOBIT_TRACE");
    read->cuda = isobit_switch_variable("ISOBIT_CUDA");
    read->metal = isobit_switch_variable("ISOBIT_METAL");
    read->nax = isobit_switch_variable("ISOBIT_NAX");
    read->threads = isobit_threads_variable("ISOBIT_THREADS");
    if (!read->threads) read->threads = isobit_threads_variable("OMP_NUM_THREADS");
}

static void overlay(isobit_settings *settings, const isobit_settings *top) {
    if (top->threads) settings->threads = top->threads;
    if (top->backend) settings->backend = top->backend;
    if (top->isa) settings->isa = top->isa;
    if (top->fidelity) settings->fidelity = top->fidelity;
    if (top->trace) settings->trace = top->trace;
    if (top->cuda) settings->cuda = top->cuda;
    if (top->metal) settings->metal = top->metal;
    if (top->nax) settings->nax = top->nax;
}

isobit_conditions isobit_derive_conditions(const isobit_hardware *profile,
                                           const isobit_settings *variables,
                                           const isobit_settings *overrides) {
    isobit_settings settings = {.struct_size = sizeof settings,
                                .threads = profile->cores,
                                .backend = ISOBIT_BACKEND_AUTO,
                                .isa = ISOBIT_ISA_AUTO,
                                .fidelity = ISOBIT_FIDELITY_IDENTICAL,
                                .trace = ISOBIT_SWITCH_OFF,
                                .cuda = ISOBIT_SWITCH_AUTO,
                                .metal = ISOBIT_SWITCH_AUTO,
                                .nax = ISOBIT_SWITCH_AUTO};
    overlay(&settings, variables);
    overlay(&settings, overrides);
    return (isobit_conditions){.profile = profile,
                               .settings = settings,
                               .isas = isobit_capped_isas(profile->isas, settings.isa)};
}

static void refresh(isobit_thread_state *thread) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_variables);
    uint32_t candidates = thread->conditions.candidates;
    const isobit_settings before = thread->conditions.settings, *now = &thread->conditions.settings;
    thread->conditions =
        isobit_derive_conditions(isobit_profile(), &process_variables, &thread->overrides);
    if (now->cuda != before.cuda || now->metal != before.metal || now->fidelity != before.fidelity)
        candidates = isobit_find_candidates(&thread->conditions);
    thread->conditions.candidates = candidates;
}

static void find_defaults(void) { refresh(&defaults); }

/* Its conditions may not be set yet. */
static isobit_thread_state *own_state(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    isobit_thread_locals *locals = isobit_locals();
    if (locals) return &locals->state;
    pthread_once(&once, find_defaults);
    return &defaults;
}

isobit_thread_state *isobit_this_thread(void) {
    isobit_thread_state *thread = own_state();
    if (!thread->conditions.profile) refresh(thread);
    return thread;
}

static isobit_status check_member(const char *field, isobit_vocabulary vocabulary, int32_t value) {
    if (!value || isobit_name(vocabulary, value)) return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "%s %d is unknown to isobit %s", field, value,
                       ISOBIT_VERSION);
}

static isobit_status check_overrides(const isobit_settings *overrides) {
    if (overrides->threads < 0 || overrides->threads > ISOBIT_MAX_THREADS)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "threads is %" PRId64 ", outside 1 to %d",
                           overrides->threads, ISOBIT_MAX_THREADS);
    if ((unsigned)(overrides->trace | overrides->cuda | overrides->metal | overrides->nax) >
        ISOBIT_SWITCH_AUTO)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                           "trace, cuda, metal or nax is not an isobit_switch");
    if (overrides->reserved) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "reserved is not zero");
    isobit_status status =
        check_member("backend", ISOBIT_NAMES_BACKEND, (int32_t)overrides->backend);
    if (!status) status = check_member("isa", ISOBIT_NAMES_ISA, (int32_t)overrides->isa);
    if (!status)
        status = check_member("fidelity", ISOBIT_NAMES_FIDELITY, (int32_t)overrides->fidelity);
    return status;
}

/* It is read in every call of the drop-in, so it has a cache line to itself. */
static struct { _Alignas(ISOBIT_CACHE_LINE) int32_t threads; } overriding;

const int32_t *isobit_overriding_threads(void) { return &overriding.threads; }

static bool changes_the_path(const isobit_settings *overrides) {
    return overrides->backend || overrides->isa || overrides->fidelity || overrides->trace;
}

isobit_status isobit_set_overrides(const isobit_settings *overrides) {
    isobit_settings checked = {0};
    if (overrides) {
        isobit_status status = isobit_import_struct(&checked, sizeof checked, overrides);
        if (!status) status = check_overrides(&checked);
        if (status) return status;
    }
    isobit_thread_state *thread = own_state();
    if (thread->is_shared) return ISOBIT_ERROR_MEMORY;
    int change = changes_the_path(&checked) - changes_the_path(&thread->overrides);
    if (change) __atomic_fetch_add(&overriding.threads, change, __ATOMIC_RELAXED);
    thread->overrides = checked;
    refresh(thread);
    return ISOBIT_OK;
}

isobit_status isobit_get_overrides(isobit_settings *overrides) {
    return isobit_export_struct(overrides, &own_state()->overrides, sizeof *overrides);
}

isobit_status isobit_get_settings(isobit_settings *settings) {
    return isobit_export_struct(settings, &isobit_this_thread()->conditions.settings,
                                sizeof *settings);
}

isobit_status isobit_last_run(isobit_run *run) {
    return isobit_export_struct(run, &own_state()->last_run, sizeof *run);
}

void isobit_set_progress(isobit_progress_fn callback, void *user) {
    isobit_thread_state *thread = own_state();
    if (!thread->is_shared) thread->progress = callback, thread->progress_user = user;
}
