/* The general eigenproblem and the Schur form. A complex routine is its real one with `w` for `wr`
 * and no `wi`. A real one has the library put the eigenvalues in `work`. */
#include <string.h>

#include "dropin/lapack.h"

/* clang-format off */
#define EIG_ROUTINES(ROUTINE)                                                                      \
    ROUTINE(geev, FORTRAN, REAL(sgeev, dgeev), VOID, GEEV_FIRST, (OUT, wr), (OUT, wi), GEEV_NEXT,  \
            (OUT, info))                                                                           \
    ROUTINE(complex_geev, FORTRAN, COMPLEX(cgeev, zgeev), VOID, GEEV_FIRST, (OUT, w), GEEV_NEXT,   \
            (OUT, rwork), (OUT, info))                                                             \
    ROUTINE(gees, FORTRAN, REAL(sgees, dgees), VOID, GEES_FIRST, (OUT, wr), (OUT, wi), GEES_NEXT,  \
            (OUT, bwork), (OUT, info))                                                             \
    ROUTINE(complex_gees, FORTRAN, COMPLEX(cgees, zgees), VOID, GEES_FIRST, (OUT, w), GEES_NEXT,   \
            (OUT, rwork), (OUT, bwork), (OUT, info))
#define GEEV_FIRST (LETTER, jobvl), (LETTER, jobvr), (INT, n), (OUT, a), (INT, lda)
#define GEEV_NEXT (OUT, vl), (INT, ldvl), (OUT, vr), (INT, ldvr), (OUT, work), (INT, lwork)
#define GEES_FIRST (LETTER, jobvs), (LETTER, sort), (IN, select), (INT, n), (OUT, a), (INT, lda),  \
                   (OUT, sdim)
#define GEES_NEXT (OUT, vs), (INT, ldvs), (OUT, work), (INT, lwork)
/* clang-format on */

BLAS_EXPORT(EIG_ROUTINES)

static double work_of(int64_t n) { return 8 * (double)n * (double)n * (double)n; }

static isobit_matrix square_if(bool wanted, void *data, int64_t n, int64_t leading) {
    return wanted ? blas_matrix(data, n, n, leading) : (isobit_matrix){0};
}

static void split_values(const blas_caller *caller, isobit_matrix values, char *wr, char *wi) {
    const int64_t size = isobit_element_size(caller->precision);
    for (int64_t i = 0; !is_complex(caller) && i < values.rows; i++) {
        memcpy(wr + i * size, (char *)values.data + 2 * i * size, size);
        /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): a real routine has `wi` */
        memcpy(wi + i * size, (char *)values.data + (2 * i + 1) * size, size);
    }
}

void blas_geev(const blas_caller *caller, blas_geev_args *call) {
    const bool left = is_letter(call->jobvl, 'V'), right = is_letter(call->jobvr, 'V');
    const bool is_real = !is_complex(caller);
    const int64_t n = call->n, least = (!is_real ? 2 : left || right ? 4 : 3) * n;
    int bad = !left && !is_letter(call->jobvl, 'N')     ? 1
              : !right && !is_letter(call->jobvr, 'N')  ? 2
              : n < 0                                   ? 3
              : is_too_short(call->lda, n)              ? 5
              : is_too_short(call->ldvl, left ? n : 1)  ? 8 + is_real
              : is_too_short(call->ldvr, right ? n : 1) ? 10 + is_real
              : is_too_little(call->lwork, least)       ? 12 + is_real
                                                        : VALID;
    if (!lapack_accept(caller, bad, call->info) ||
        lapack_answers_query(caller, call->work, call->lwork, least))
        return;
    int64_t info = 0;
    isobit_eig_args args = {.struct_size = sizeof args,
                            .precision = caller->precision,
                            .count = 1,
                            .a = blas_matrix(call->a, n, n, call->lda),
                            .values = blas_matrix(is_real ? call->work : call->wr, n, 1, n),
                            .left = square_if(left, call->vl, n, call->ldvl),
                            .right = square_if(right, call->vr, n, call->ldvr),
                            .info = &info};
    blas_service service;
    blas_begin(caller, work_of(n), &service);
    isobit_status status = isobit_eig(&args);
    if (lapack_end(caller, &service, status, info, call->info))
        split_values(caller, args.values, call->wr, call->wi);
    lapack_store_length(caller->precision, call->work, least);
}

void blas_complex_geev(const blas_caller *caller, blas_complex_geev_args *call) {
    blas_geev(caller, &(blas_geev_args){call->jobvl, call->jobvr, call->n, call->a, call->lda,
                                        call->w, NULL, call->vl, call->ldvl, call->vr, call->ldvr,
                                        call->work, call->lwork, call->info, NULL});
}

/* A LOGICAL of either width is read right from its low half. */
static bool is_selected(const blas_caller *caller, const blas_gees_args *call, int64_t i) {
    union {
        const void *address;
        int32_t (*of_complex)(void *);
        int32_t (*of_parts)(void *, void *);
    } select = {call->select};
    const int64_t offset = i * isobit_element_size(caller->precision);
    if (is_complex(caller)) return select.of_complex((char *)call->wr + offset);
    return select.of_parts((char *)call->wr + offset, (char *)call->wi + offset);
}

/* Marks in `bwork` and counts in `sdim` what is selected, pairs wholly. Gives whether that is all
 * in front. */
static bool mark_selected(const blas_caller *caller, const blas_gees_args *call) {
    int64_t count = 0, end = 0;
    for (int64_t i = 0, size = 1; i < call->n; i += size) {
        bool is_pair = !is_complex(caller) && load_real(caller->precision, call->wi, i) != 0;
        bool selected = is_selected(caller, call, i);
        if (is_pair) selected |= is_selected(caller, call, i + 1);
        size = 1 + is_pair;
        for (int64_t k = i; k < i + size; k++) store_integer(caller, call->bwork, k, selected);
        if (selected) count += size, end = i + size;
    }
    store_integer(caller, call->sdim, 0, count);
    return end == count;
}

static void sort_schur_form(const blas_caller *caller, const blas_gees_args *call,
                            const isobit_schur_args *form) {
    if (mark_selected(caller, call)) return;
    lapack_indices selected;
    lapack_open_indices(caller, call->bwork, call->n, true, &selected);
    int64_t refused = 0;
    isobit_reorder_schur_args args = {sizeof args,     caller->precision, 1,
                                      form->a,         form->values,      form->vectors,
                                      selected.vector, &refused};
    blas_service service;
    blas_begin(caller, work_of(call->n), &service);
    isobit_status status = isobit_reorder_schur(&args);
    lapack_close_indices(caller, &selected, false);
    if (!lapack_end(caller, &service, status, refused ? call->n + 1 : 0, call->info)) return;
    split_values(caller, form->values, call->wr, call->wi);
    /* Moving a pair rounds it, which can change what is selected. */
    if (!is_complex(caller) && !refused && !mark_selected(caller, call))
        store_integer(caller, call->info, 0, call->n + 2);
}

void blas_gees(const blas_caller *caller, blas_gees_args *call) {
    const bool vectors = is_letter(call->jobvs, 'V'), sort = is_letter(call->sort, 'S');
    const bool is_real = !is_complex(caller);
    const int64_t n = call->n, least = (2 + is_real) * n;
    int bad = !vectors && !is_letter(call->jobvs, 'N')    ? 1
              : !sort && !is_letter(call->sort, 'N')      ? 2
              : n < 0                                     ? 4
              : is_too_short(call->lda, n)                ? 6
              : is_too_short(call->ldvs, vectors ? n : 1) ? 10 + is_real
              : is_too_little(call->lwork, least)         ? 12 + is_real
                                                          : VALID;
    if (!lapack_accept(caller, bad, call->info) ||
        lapack_answers_query(caller, call->work, call->lwork, least))
        return;
    store_integer(caller, call->sdim, 0, 0);
    int64_t info = 0;
    isobit_schur_args args = {sizeof args,
                              caller->precision,
                              1,
                              blas_matrix(call->a, n, n, call->lda),
                              blas_matrix(is_real ? call->work : call->wr, n, 1, n),
                              square_if(vectors, call->vs, n, call->ldvs),
                              &info};
    blas_service service;
    blas_begin(caller, work_of(n), &service);
    isobit_status status = isobit_schur(&args);
    if (lapack_end(caller, &service, status, info, call->info)) {
        split_values(caller, args.values, call->wr, call->wi);
        if (sort && info == 0) sort_schur_form(caller, call, &args);
    }
    lapack_store_length(caller->precision, call->work, least);
}

void blas_complex_gees(const blas_caller *caller, blas_complex_gees_args *call) {
    blas_gees(caller, &(blas_gees_args){call->jobvs, call->sort, call->select, call->n, call->a,
                                        call->lda, call->sdim, call->w, NULL, call->vs, call->ldvs,
                                        call->work, call->lwork, call->bwork, call->info, NULL});
}
