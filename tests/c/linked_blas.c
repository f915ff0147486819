/* A program that links the drop-in, for test_dropin.py. Its argument chooses what it does. */
#include <errno.h>
#include <fenv.h>
#include <isobit/isobit.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 200, COLUMN_MAJOR = 102, PLAIN = 111 };

void cblas_dgemm(int, int, int, int, int, int, double, const double *, int, const double *, int,
                 double, double *, int);
void cblas_dgemv(int, int, int, int, double, const double *, int, const double *, int, double,
                 double *, int);

double cblas_ddot(int, const double *, int, const double *, int);
void cblas_daxpy(int, double, const double *, int, double *, int);

static double a[N * N], c[2][N * N];
static bool out_of_memory;

int posix_memalign(void **memory, size_t alignment, size_t bytes) {
    *memory = out_of_memory ? NULL : aligned_alloc(alignment, bytes);
    return *memory ? 0 : ENOMEM;
}

static int square(double *out, int lda) {
    cblas_dgemm(COLUMN_MAJOR, PLAIN, PLAIN, N, N, N, 1, a, lda, a, N, 0, out, N);
    isobit_run run = {.struct_size = sizeof run};
    isobit_last_run(&run);
    return run.threads;
}

static void show_threads(void) {
    printf("%d\n", square(c[0], N));
    for (int turn = 0; turn < 2; turn++) { /* one at a time, so that the pool is free */
#pragma omp parallel for num_threads(2) schedule(static, 1)
        for (int i = 0; i < 2; i++)
            if (i == turn) printf("%d\n", square(c[i], N));
    }
    printf("%d\n", square(c[0], N));
}

/* x and y interleave without touching, in a way that looks like an overlap. */
static void interleaved_gemv(double *both) {
    memcpy(both, a, sizeof a);
    cblas_dgemv(COLUMN_MAJOR, PLAIN, N, N, 1, a, N, both, 4, 1, both + 1, 6);
}

static void compare_without_memory(void (*compute)(double *)) {
    out_of_memory = true;
    compute(c[0]);
    out_of_memory = false;
    compute(c[1]);
    puts(memcmp((char *)c[0], (char *)c[1], sizeof a) == 0 && c[0][1] != a[1] ? "same" : "other");
}

static void plain_square(double *out) { square(out, N); }

/* Tiny calls and a large one, which round, and which read and give subnormals. */
static void compute_in_any_mode(double *out) {
    static const double small[] = {0x1p-1030, 0x1.8p-1022, -0x1p-1022};
    static const double ones[] = {1, 1, 1};
    square(out, N);
    out[0] = cblas_ddot(9, a, 1, a + 3, 1);
    out[1] = cblas_ddot(1, small, 1, ones, 1);
    out[2] = cblas_ddot(2, small + 1, 1, ones, 1);
    cblas_daxpy(40, 0.3, a, 1, out + 3, 1);
}

static void compare_in_mode(const fenv_t *mode) {
    fenv_t after;
    fesetenv(mode);
    compute_in_any_mode(c[1]);
    fegetenv(&after);
    int rounding = fegetround();
    fesetenv(mode);
    bool kept = rounding == fegetround();
#ifdef __x86_64__
    kept &= (after.__mxcsr ^ mode->__mxcsr) >> 6 == 0;
#endif
    fesetenv(FE_DFL_ENV);
    puts(kept && memcmp((char *)c[0], (char *)c[1], sizeof a) == 0 ? "same" : "other");
}

static void compare_modes(void) {
    static const int roundings[] = {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    fenv_t mode;
    compute_in_any_mode(c[0]);
    for (int i = 0; i < 3; i++) {
        fesetround(roundings[i]);
        fegetenv(&mode);
        compare_in_mode(&mode);
    }
#ifdef __x86_64__
    static const unsigned flushes[] = {0x40, 0x8000}; /* of inputs, and of results */
    for (int i = 0; i < 2; i++) {
        fegetenv(&mode);
        mode.__mxcsr |= flushes[i];
        compare_in_mode(&mode);
    }
#endif
}

int main(int count, char **words) {
    for (int i = 0; i < N * N; i++) a[i] = 1.0 / (i % 97 + 1);
    const char *what = count > 1 ? words[1] : "";
    if (strcmp(what, "threads") == 0) show_threads();
    if (strcmp(what, "modes") == 0) compare_modes();
    if (strcmp(what, "memory") == 0) {
        compare_without_memory(plain_square);
        compare_without_memory(interleaved_gemv);
    }
    if (strcmp(what, "error") == 0) {
        square(c[0], N - 1);
        puts(c[0][0] == 0 ? "untouched" : "written");
    }
    return 0;
}
