/* The table of the gufuncs whose loops are replaced, and their entry points. */
#include "exec/numpy/stacks.h"

#include <string.h>

static stack_server *serve;
static bool by_wheels_names;

bool isobit_numpy_serve_stack(isobit_status (*run)(const void *), const void *job) {
    return serve(by_wheels_names, run, job);
}

static void run(const stack_loop *loop, char **operands, const intptr_t *sizes,
                const intptr_t *steps, void *data) {
    const bool served =
        loop->routine == MATMUL   ? isobit_numpy_matmul_stack(loop, operands, sizes, steps)
        : loop->routine == VECDOT ? isobit_numpy_vecdot_stack(loop, operands, sizes, steps)
                                  : isobit_numpy_factor_stack(loop, operands, sizes, steps, data);
    if (!served)
        loop->original(operands, sizes, steps, data);
    else if (loop->calls)
        ++*loop->calls;
}

/* X(gufunc, routine, type, NumPy's number for it) */
#define IN_EACH_TYPE(X, name, routine)                                                             \
    X(name, routine, F32, NUMBER_f)                                                                \
    X(name, routine, F64, NUMBER_d) X(name, routine, C64, NUMBER_F) X(name, routine, C128, NUMBER_D)
/* clang-format off */
#define LOOPS(X)                                                                                   \
    IN_EACH_TYPE(X, cholesky_lo, CHOLESKY_LO) IN_EACH_TYPE(X, cholesky_up, CHOLESKY_UP)            \
    IN_EACH_TYPE(X, solve, SOLVE) IN_EACH_TYPE(X, solve1, SOLVE1) IN_EACH_TYPE(X, inv, INV)        \
    IN_EACH_TYPE(X, matmul, MATMUL)                                                                \
    X(vecdot, VECDOT, F32, NUMBER_f) X(vecdot, VECDOT, F64, NUMBER_d)
/* clang-format on */

#define DEFINE_LOOP(gufunc, what, TYPE, code)                                                      \
    static numpy_loop enter_##gufunc##_##TYPE;                                                     \
    static stack_loop gufunc##_##TYPE = {#gufunc, what, ISOBIT_##TYPE, code,                       \
                                         .entry = enter_##gufunc##_##TYPE};                        \
    static void enter_##gufunc##_##TYPE(char **operands, const intptr_t *sizes,                    \
                                        const intptr_t *steps, void *data) {                       \
        run(&gufunc##_##TYPE, operands, sizes, steps, data);                                       \
    }
#define LIST_LOOP(gufunc, what, TYPE, code) &gufunc##_##TYPE,

LOOPS(DEFINE_LOOP)

void isobit_numpy_replace_stacks(const char *name, numpy_replace *replace, void *gufunc,
                                 stack_server *server, bool has_wheels_lapack) {
    static stack_loop *const loops[] = {LOOPS(LIST_LOOP) NULL};
    static tally *counts;
    if (!serve) counts = tally_open(); /* once, for all the names */
    serve = server, by_wheels_names = has_wheels_lapack;
    for (stack_loop *const *it = loops; *it; it++) {
        stack_loop *loop = *it;
        if (strcmp(loop->name, name) != 0 || loop->original) continue;
        loop->calls = counts ? tally_find(counts, (tally_group){true, "numpy"}, name) : NULL;
        replace(gufunc, loop->entry, (int[]){loop->number, loop->number, loop->number},
                &loop->original);
    }
}
