/* Calls one routine many times over, the same way for isobit and for a peer. Both arrive as
 * function pointers. The peer is a CBLAS with 64-bit integers, as NumPy ships. */
#include <isobit/isobit.h>
#include <string.h>

enum { ROW_MAJOR = 101, PLAIN = 111, TRANSPOSED = 112 };

typedef struct product {
    void (*function)(void);
    int64_t m, n, k, a_transposed, b_transposed;
    const void *a, *b;
    void *c;
} product;

#define DEFINE_LOOPS(real, suffix)                                                                 \
    ISOBIT_API void repeat_isobit_##suffix(const product *p, int64_t count);                       \
    ISOBIT_API void repeat_gemm_##suffix(const product *p, int64_t count);                         \
    ISOBIT_API void repeat_gemv_##suffix(const product *p, int64_t count);                         \
    void repeat_isobit_##suffix(const product *p, int64_t count) {                                 \
        __typeof__(&isobit_gemm_##suffix) gemm = (__typeof__(gemm))p->function;                    \
        while (count--)                                                                            \
            gemm(p->m, p->n, p->k, 1, p->a, p->a_transposed ? 1 : p->k,                            \
                 p->a_transposed ? p->m : 1, p->b, p->b_transposed ? 1 : p->n,                     \
                 p->b_transposed ? p->k : 1, 0, p->c, p->n, 1);                                    \
    }                                                                                              \
    void repeat_gemm_##suffix(const product *p, int64_t count) {                                   \
        void (*gemm)(int, int, int, int64_t, int64_t, int64_t, real, const void *, int64_t,        \
                     const void *, int64_t, real, void *, int64_t) =                               \
            (__typeof__(gemm))p->function;                                                         \
        while (count--)                                                                            \
            gemm(ROW_MAJOR, p->a_transposed ? TRANSPOSED : PLAIN,                                  \
                 p->b_transposed ? TRANSPOSED : PLAIN, p->m, p->n, p->k, 1, p->a,                  \
                 p->a_transposed ? p->m : p->k, p->b, p->b_transposed ? p->k : p->n, 0, p->c,      \
                 p->n);                                                                            \
    }                                                                                              \
    void repeat_gemv_##suffix(const product *p, int64_t count) {                                   \
        void (*gemv)(int, int, int64_t, int64_t, real, const void *, int64_t, const void *,        \
                     int64_t, real, void *, int64_t) = (__typeof__(gemv))p->function;              \
        int64_t rows = p->b_transposed ? p->n : p->k, columns = p->b_transposed ? p->k : p->n;     \
        while (count--)                                                                            \
            gemv(ROW_MAJOR, p->b_transposed ? PLAIN : TRANSPOSED, rows, columns, 1, p->b, columns, \
                 p->a, 1, 0, p->c, 1);                                                             \
    }

DEFINE_LOOPS(float, f32)
DEFINE_LOOPS(double, f64)

/* `linear` is isobit_linear. Goes `count` times through the layers. */
ISOBIT_API int repeat_linear(isobit_status (*linear)(const isobit_linear_args *),
                             const isobit_linear_args *layers, int64_t layer_count, int64_t count);
int repeat_linear(isobit_status (*linear)(const isobit_linear_args *),
                  const isobit_linear_args *layers, int64_t layer_count, int64_t count) {
    int failed = 0;
    for (int64_t i = 0; i < count * layer_count; i++)
        failed |= (int)linear(&layers[i % layer_count]);
    return failed;
}

/* A routine of Fortran's BLAS or LAPACK, all of whose arguments are addresses. One that takes fewer
 * ignores the rest. What a factorization overwrites is restored before each call. */
typedef struct fortran_call {
    void (*function)(void);
    void *arguments[16];
    size_t argument_count;
    void *overwritten;
    const void *original;
    size_t bytes;
} fortran_call;

ISOBIT_API void repeat_fortran(const fortran_call *call, int64_t count);
void repeat_fortran(const fortran_call *call, int64_t count) {
    typedef void *p;
    void *const *a = call->arguments;
    while (count--) {
        if (call->bytes) memcpy(call->overwritten, call->original, call->bytes);
        if (call->argument_count <= 6)
            ((void (*)(p, p, p, p, p, p))call->function)(a[0], a[1], a[2], a[3], a[4], a[5]);
        else
            ((void (*)(p, p, p, p, p, p, p, p, p, p, p, p, p, p, p, p))call->function)(
                a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12],
                a[13], a[14], a[15]);
    }
}
