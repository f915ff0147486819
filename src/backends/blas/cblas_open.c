/* Opens a CBLAS, and holds it to a known answer before it serves. */
#include <stdio.h>

#include "backends/blas/cblas.h"
#include "runtime/float_mode.h"
#include "runtime/system.h"

typedef int64_t (*served_fn)(void);

static bool bind(void *handle, cblas_library *library) {
    static const struct {
        const char *prefix, *suffix;
        bool wide;
    } schemes[] = {{"", "$NEWLAPACK", false}, /* Accelerate's current routines, from macOS 13.3 */
                   {"", "", false},
                   {"scipy_", "", false},
                   {"", "64_", true},
                   {"scipy_", "64_", true}};
    for (int i = 0; i < ISOBIT_COUNT(schemes); i++) {
        if (schemes[i].wide && sizeof(cblas_int) < sizeof(int64_t)) continue;
        void *found[2];
        for (int j = 0; j < 2; j++) {
            char name[32];
            snprintf(name, sizeof name, "%scblas_%cgemm%s", schemes[i].prefix, "sd"[j],
                     schemes[i].suffix);
            found[j] = isobit_find_symbol(handle, name);
        }
        if (!found[0] || !found[1]) continue;
        library->handle = handle;
        library->sgemm = (__typeof__(library->sgemm))found[0];
        library->dgemm = (__typeof__(library->dgemm))found[1];
        library->max_size = schemes[i].wide ? INT64_MAX : INT32_MAX;
        return true;
    }
    return false;
}

enum { M = 7, N = 19, K = 23 };

typedef union numbers {
    float f32[N * K];
    double f64[N * K];
} numbers;

/* Small integers, so that the answer is exact in any order. */
static int sample(int index) { return index * index % 17 - 8; }

static bool gives_known_answer(const cblas_library *library, isobit_precision precision) {
    numbers input, c;
    for (int i = 0; i < N * K; i++) {
        if (precision == ISOBIT_F32)
            input.f32[i] = c.f32[i] = (float)sample(i);
        else
            input.f64[i] = c.f64[i] = sample(i);
    }
    isobit_product p = {M,
                        N,
                        K,
                        1,
                        precision,
                        2,
                        -3,
                        (char *)&input,
                        (char *)&input,
                        (char *)&c,
                        {K, 1, 0},
                        {1, K, 0},
                        {N, 1, 0},
                        -ISOBIT_UNBOUNDED,
                        ISOBIT_UNBOUNDED,
                        0,
                        0};
    isobit_cblas_multiply(library, &p);
    for (int i = 0; i < M * N; i++) {
        int expected = -3 * sample(i);
        for (int l = 0; l < K; l++) expected += 2 * sample(i / N * K + l) * sample(i % N * K + l);
        if ((precision == ISOBIT_F32 ? c.f32[i] : c.f64[i]) != expected) return false;
    }
    return true;
}

static uint32_t check(void *handle, served_fn dropin_served, cblas_library *library,
                      const char **problem) {
    *problem = "is isobit's own drop-in";
    if (isobit_find_symbol(handle, "isobit_blas_served")) return ISOBIT_BIT(ISOBIT_GATE_LIBRARY);
    *problem = "has no cblas_sgemm and cblas_dgemm";
    if (!bind(handle, library)) return ISOBIT_BIT(ISOBIT_GATE_LIBRARY);
    int64_t served = dropin_served ? dropin_served() : 0;
    bool right = gives_known_answer(library, ISOBIT_F32) && gives_known_answer(library, ISOBIT_F64);
    *problem = "passes its calls on to isobit's drop-in";
    if (dropin_served && dropin_served() != served) return ISOBIT_BIT(ISOBIT_GATE_LIBRARY);
    *problem = right ? "passed its self-check" : "gave a wrong answer to a known product";
    return right ? 0 : ISOBIT_BIT(ISOBIT_GATE_SELF_CHECK);
}

/* Some CBLAS layers call their own Fortran routines by name, and a loaded drop-in would take those
 * calls. So beside one the library is opened to prefer its own symbols, which works unless the
 * program has loaded it already. Its threads start here, and inherit the standard float mode. */
void isobit_open_cblas(const char *const *names, cblas_library *library) {
    served_fn dropin_served = (served_fn)isobit_find_symbol(NULL, "isobit_blas_served");
    isobit_float_mode mode = isobit_enter_float_mode();
    *library = (cblas_library){.failed_gates = ISOBIT_BIT(ISOBIT_GATE_LIBRARY)};
    for (; *names && library->failed_gates; names++) {
        const char *problem = NULL;
        void *handle = isobit_open_library(*names, dropin_served != NULL, &problem);
        if (handle) library->failed_gates = check(handle, dropin_served, library, &problem);
        if (!library->failed_gates) library->detail[0] = '\0';
        isobit_append(library->detail, sizeof library->detail, "%s%s%s%s",
                      *library->detail ? "; " : "", handle ? *names : "", handle ? " " : "",
                      problem);
    }
    isobit_leave_float_mode(mode);
}
