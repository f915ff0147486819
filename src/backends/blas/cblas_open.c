/* Opens a CBLAS, and holds it to a known answer before it serves. */
#include <stdio.h>

#include "backends/blas/cblas.h"
#include "numerics/elements.h"
#include "runtime/float_mode.h"
#include "runtime/system.h"

typedef int64_t (*served_fn)(void);

/* The types that are served, by their letters in a routine's name. */
static const char letters[ISOBIT_TYPE_SLOTS] = {[ISOBIT_F32] = 's', [ISOBIT_F64] = 'd'};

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
        bool found = true;
        for (int type = 0; type < ISOBIT_TYPE_SLOTS && found; type++) {
            if (!letters[type]) continue;
            char name[32];
            snprintf(name, sizeof name, "%scblas_%cgemm%s", schemes[i].prefix, letters[type],
                     schemes[i].suffix);
            found = (library->gemm[type] = isobit_find_symbol(handle, name)) != NULL;
        }
        if (!found) continue;
        library->handle = handle;
        library->max_size = schemes[i].wide ? INT64_MAX : INT32_MAX;
        return true;
    }
    return false;
}

enum { M = 7, N = 19, K = 23 };

/* Small integers, so that the answer is exact in any order. */
static int sample(int index) { return index * index % 17 - 8; }

static bool gives_known_answer(const cblas_library *library, isobit_precision precision) {
    double input[N * K], c[N * K];
    for (int i = 0; i < N * K; i++) {
        store_real(precision, input, i, sample(i));
        store_real(precision, c, i, sample(i));
    }
    isobit_product p = {.m = M,
                        .n = N,
                        .k = K,
                        .batch = 1,
                        .precision = precision,
                        .alpha = 2,
                        .beta = -3,
                        .a = (const char *)input,
                        .b = (const char *)input,
                        .c = (char *)c,
                        .a_strides = {K, 1, 0},
                        .b_strides = {1, K, 0},
                        .c_strides = {N, 1, 0},
                        .low = -ISOBIT_UNBOUNDED,
                        .high = ISOBIT_UNBOUNDED};
    ISOBIT_SCALAR_VARIANT(isobit_cblas_multiply, precision)(library, &p);
    for (int i = 0; i < M * N; i++) {
        int expected = -3 * sample(i);
        for (int l = 0; l < K; l++) expected += 2 * sample(i / N * K + l) * sample(i % N * K + l);
        if (load_real(precision, c, i) != expected) return false;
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
    bool right = true;
    for (isobit_precision type = 1; (int)type < ISOBIT_TYPE_SLOTS && right; type++)
        right = !letters[type] || gives_known_answer(library, type);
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
