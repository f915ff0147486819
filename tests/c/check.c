#include "check.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "verify/seeded.h"

static int percent = 100;
static _Thread_local char latest_note[512];
static _Thread_local int64_t draws;

void check_failed(const char *file, int line, const char *text) {
    fprintf(stderr, "%s:%d: failed: %s\n  note: %s\n  last error: %s\n", file, line, text,
            latest_note, isobit_last_error());
    _exit(1);
}

void note(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(latest_note, sizeof latest_note, format, arguments);
    va_end(arguments);
}

int run_tests(const test_case *tests, int count, int argc, char **argv) {
    if (argc > 1) percent = (int)strtol(argv[1], NULL, 10);
    for (int i = 0; i < count; i++) {
        printf("%s\n", tests[i].name);
        fflush(stdout);
        draws = (int64_t)i << 40;
        note("none");
        use(ISOBIT_BACKEND_AUTO, ISOBIT_ISA_AUTO, 1);
        tests[i].run();
    }
    printf("%d passed, 0 failed\n", count);
    return 0;
}

int scaled(int count) { return (count * percent + 99) / 100; }

bool is_reduced_run(void) { return percent < 100; }

uint64_t random_bits(void) { return seeded_bits(2026, draws++); }

int64_t random_between(int64_t low, int64_t high) {
    return low + (int64_t)(random_bits() % (uint64_t)(high - low + 1));
}

void use(isobit_backend backend, isobit_isa isa, int64_t threads) {
    isobit_settings settings = {.struct_size = sizeof settings,
                                .threads = threads,
                                .backend = backend,
                                .isa = isa,
                                .fidelity = ISOBIT_FIDELITY_IDENTICAL};
    CHECK_OK(isobit_set_overrides(&settings));
}

isobit_run last_run(void) {
    isobit_run run = {.struct_size = sizeof run};
    CHECK_OK(isobit_last_run(&run));
    return run;
}

void check_in_child(void (*body)(void)) {
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        alarm(60);
        body();
        _exit(0);
    }
    int status = 0;
    CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 0);
}

isobit_formula next_formula(isobit_formula after, isobit_form form, isobit_form other) {
    do after = isobit_formula_form(after + 1) ? after + 1 : ISOBIT_FORMULA_GEMM;
    while (isobit_formula_form(after) != form && isobit_formula_form(after) != other);
    return after;
}
