/* Symmetric and Hermitian eigenproblems. One algorithm stands behind every name, so the routines
 * differ only in their arguments. `abstol` is ignored: values are always found in full. */
#include <stdlib.h>
#include <string.h>

#include "dropin/lapack.h"

/* clang-format off */
#define EIGH_ROUTINES(ROUTINE)                                                                     \
    ROUTINE(syev, FORTRAN, REAL(ssyev, dsyev), VOID, WHOLE, (OUT, w), WORK, (OUT, info))           \
    ROUTINE(heev, FORTRAN, COMPLEX(cheev, zheev), VOID, WHOLE, (OUT, w), WORK, (OUT, rwork),       \
            (OUT, info))                                                                           \
    ROUTINE(syevd, FORTRAN, REAL(ssyevd, dsyevd), VOID, WHOLE, (OUT, w), WORK, IWORK, (OUT, info)) \
    ROUTINE(heevd, FORTRAN, COMPLEX(cheevd, zheevd), VOID, WHOLE, (OUT, w), WORK, RWORK, IWORK,    \
            (OUT, info))                                                                           \
    ROUTINE(syevr, FORTRAN, REAL(ssyevr, dsyevr), VOID, RANGED, SUBSET, (OUT, isuppz), WORK,       \
            IWORK, (OUT, info))                                                                    \
    ROUTINE(heevr, FORTRAN, COMPLEX(cheevr, zheevr), VOID, RANGED, SUBSET, (OUT, isuppz), WORK,    \
            RWORK, IWORK, (OUT, info))                                                             \
    ROUTINE(syevx, FORTRAN, REAL(ssyevx, dsyevx), VOID, RANGED, SUBSET, WORK, FAILURES)            \
    ROUTINE(heevx, FORTRAN, COMPLEX(cheevx, zheevx), VOID, RANGED, SUBSET, WORK, (OUT, rwork),     \
            FAILURES)                                                                              \
    ROUTINE(sygv, FORTRAN, REAL(ssygv, dsygv), VOID, PAIR(WHOLE), (OUT, w), WORK, (OUT, info))     \
    ROUTINE(hegv, FORTRAN, COMPLEX(chegv, zhegv), VOID, PAIR(WHOLE), (OUT, w), WORK, (OUT, rwork), \
            (OUT, info))                                                                           \
    ROUTINE(sygvd, FORTRAN, REAL(ssygvd, dsygvd), VOID, PAIR(WHOLE), (OUT, w), WORK, IWORK,        \
            (OUT, info))                                                                           \
    ROUTINE(hegvd, FORTRAN, COMPLEX(chegvd, zhegvd), VOID, PAIR(WHOLE), (OUT, w), WORK, RWORK,     \
            IWORK, (OUT, info))                                                                    \
    ROUTINE(sygvx, FORTRAN, REAL(ssygvx, dsygvx), VOID, PAIR(RANGED), SUBSET, WORK, FAILURES)      \
    ROUTINE(hegvx, FORTRAN, COMPLEX(chegvx, zhegvx), VOID, PAIR(RANGED), SUBSET, WORK,             \
            (OUT, rwork), FAILURES)
#define WHOLE (LETTER, jobz), (UPLO, uplo), (INT, n), (OUT, a), (INT, lda)
#define RANGED (LETTER, jobz), (LETTER, range), (UPLO, uplo), (INT, n), (OUT, a), (INT, lda)
#define PAIR(first) (INT, itype), first, (OUT, b), (INT, ldb)
#define SUBSET (PART, vl), (PART, vu), (IN, il), (IN, iu), (PART, abstol), (OUT, m), (OUT, w),     \
               (OUT, z), (INT, ldz)
#define WORK (OUT, work), (INT, lwork)
#define RWORK (OUT, rwork), (INT, lrwork)
#define IWORK (OUT, iwork), (INT, liwork)
#define FAILURES (OUT, iwork), (OUT, ifail), (OUT, info)
/* clang-format on */

BLAS_EXPORT(EIGH_ROUTINES)

typedef enum eigh_driver { PLAIN, DIVIDING, ROBUST, EXPERT } eigh_driver; /* ev, evd, evr, evx */

/* Every routine's arguments. Those that it lacks are zero. */
typedef struct eigh_call {
    eigh_driver driver;
    bool generalized;
    char jobz, range, uplo;
    int64_t itype, n, lda, ldb, ldz, lwork, lrwork, liwork;
    const void *vl, *vu, *il, *iu;
    void *a, *b, *m, *w, *z, *isuppz, *work, *rwork, *iwork, *ifail, *info;
} eigh_call;

static bool has_range(const eigh_call *call) {
    return call->driver == ROBUST || call->driver == EXPERT;
}

/* The least lengths of the workspaces; 0 where the routine is not told one. */
typedef struct lengths {
    int64_t work, rwork, iwork;
} lengths;

static lengths least_lengths(const blas_caller *caller, const eigh_call *call) {
    const bool hermitian = is_complex(caller), vectors = is_letter(call->jobz, 'V');
    const int64_t n = isobit_min(isobit_max(call->n, 0), INT32_MAX / 2);
    switch (call->driver) {
    case PLAIN: return (lengths){(hermitian ? 2 : 3) * n - 1, 0, 0};
    case EXPERT: return (lengths){n > 1 || call->generalized ? (hermitian ? 2 : 8) * n : 1, 0, 0};
    case ROBUST:
        return (lengths){(hermitian ? 2 : 26) * n, hermitian * (n ? 24 * n : 1), n ? 10 * n : 1};
    case DIVIDING: break;
    }
    if (n <= 1) return (lengths){1, hermitian, 1};
    if (!vectors) return hermitian ? (lengths){n + 1, n, 1} : (lengths){2 * n + 1, 0, 1};
    return hermitian ? (lengths){(n + 2) * n, (2 * n + 5) * n + 1, 5 * n + 3}
                     : (lengths){(2 * n + 6) * n + 1, 0, 5 * n + 3};
}

/* The first bad one of vl to ldz, counted from vl as 1. The range says which are read. */
static int check_subset(const blas_caller *caller, const eigh_call *call) {
    const int64_t n = call->n;
    if (is_letter(call->range, 'V') && n > 0 &&
        !(load_part(caller, call->vl) < load_part(caller, call->vu)))
        return 2;
    if (is_letter(call->range, 'I')) {
        int64_t il = load_integer(caller, call->il, 0), iu = load_integer(caller, call->iu, 0);
        if (il < 1 || il > isobit_max(1, n)) return 3;
        if (iu < isobit_min(n, il) || iu > n) return 4;
    }
    return is_too_short(call->ldz, is_letter(call->jobz, 'V') ? n : 0) ? 9 : VALID;
}

static bool is_query(const eigh_call *call) {
    return call->lwork == WORKSPACE_QUERY || call->lrwork == WORKSPACE_QUERY ||
           call->liwork == WORKSPACE_QUERY;
}

static int check_arguments(const blas_caller *caller, const eigh_call *call, lengths least) {
    const bool ranged = has_range(call);
    const int jobz = 1 + call->generalized, uplo = jobz + ranged + 1;
    const int matrices_end = uplo + 3 + 2 * call->generalized;
    const int lwork = matrices_end + (ranged ? 9 : 1) + (call->driver == ROBUST) + 2;
    if (call->generalized && (call->itype < 1 || call->itype > 3)) return 1;
    if (!is_letter(call->jobz, 'V') && !is_letter(call->jobz, 'N')) return jobz;
    if (ranged && !is_letter(call->range, 'A') && !is_letter(call->range, 'V') &&
        !is_letter(call->range, 'I'))
        return jobz + 1;
    if (triangle_of(call->uplo) == ISOBIT_PART_ALL) return uplo;
    if (call->n < 0) return uplo + 1;
    if (is_too_short(call->lda, call->n)) return uplo + 3;
    if (call->generalized && is_too_short(call->ldb, call->n)) return uplo + 5;
    const int in_subset = ranged ? check_subset(caller, call) : VALID;
    if (in_subset != VALID) return matrices_end + in_subset;
    if (is_query(call)) return VALID;
    return is_too_little(call->lwork, least.work)      ? lwork
           : least.rwork && call->lrwork < least.rwork ? lwork + 2
           : least.iwork && call->liwork < least.iwork ? lwork + (least.rwork ? 4 : 2)
                                                       : VALID;
}

static void store_lengths(const blas_caller *caller, const eigh_call *call, lengths least) {
    lapack_store_length(caller->precision, call->work, least.work);
    if (least.rwork)
        lapack_store_length(isobit_part_type(caller->precision), call->rwork, least.rwork);
    if (least.iwork && call->iwork) store_integer(caller, call->iwork, 0, least.iwork);
}

/* Z need have room only for the vectors that turn out to lie in the interval. */
static isobit_status solve_in_interval(const blas_caller *caller, const eigh_call *call,
                                       isobit_eigh_args *args, int64_t *found) {
    const int64_t column = call->n * isobit_element_size(caller->precision);
    args->found = blas_matrix(found, 1, 1, 1);
    args->above = load_part(caller, call->vl), args->up_to = load_part(caller, call->vu);
    if (!args->vectors.rows) return isobit_eigh(args);
    char *vectors = calloc(call->n, column); /* the library refuses NULL */
    args->vectors = blas_matrix(vectors, call->n, call->n, call->n);
    isobit_status status = isobit_eigh(args);
    for (int64_t j = 0; !status && j < *found; j++)
        memcpy((char *)call->z + j * call->ldz * isobit_element_size(caller->precision),
               vectors + j * column, column);
    free(vectors);
    return status;
}

/* The support of each vector is given as all of it. Either no vector has failed, or every one. */
static void describe_subset(const blas_caller *caller, const eigh_call *call, int64_t count,
                            bool failed) {
    store_integer(caller, call->m, 0, count);
    if (!is_letter(call->jobz, 'V')) return;
    for (int64_t j = 0; j < count; j++) {
        if (call->ifail) {
            store_integer(caller, call->ifail, j, failed ? j + 1 : 0);
        } else if (call->isuppz && count == call->n) {
            store_integer(caller, call->isuppz, 2 * j, 1);
            store_integer(caller, call->isuppz, 2 * j + 1, call->n);
        }
    }
}

static void solve(const blas_caller *caller, const eigh_call *call) {
    const int64_t n = call->n;
    const bool ranged = has_range(call), by_index = is_letter(call->range, 'I');
    int64_t info = 0, first = by_index ? load_integer(caller, call->il, 0) - 1 : 0;
    int64_t count = by_index ? load_integer(caller, call->iu, 0) - first : n;
    isobit_eigh_args args = {sizeof args,
                             caller->precision,
                             (isobit_eigenproblem)call->itype,
                             triangle_of(call->uplo),
                             1,
                             blas_matrix(call->a, n, n, call->lda),
                             .values = blas_matrix(call->w, count, 1, count),
                             .first = first,
                             .info = &info};
    if (call->generalized) args.b = blas_matrix(call->b, n, n, call->ldb);
    if (is_letter(call->jobz, 'V'))
        args.vectors = ranged ? blas_matrix(call->z, n, count, call->ldz) : args.a;
    blas_service service;
    blas_begin(caller, (double)n * (double)n * (double)n, &service);
    isobit_status status = is_letter(call->range, 'V')
                               ? solve_in_interval(caller, call, &args, &count)
                               : isobit_eigh(&args);
    /* LAPACK solves these orders in closed form, so there a NaN is a result and no failure. */
    if (n <= 2 && info <= n) info = 0;
    if (ranged) describe_subset(caller, call, status ? 0 : count, info != 0);
    lapack_end(caller, &service, status, info, call->info);
}

static void serve(const blas_caller *caller, const eigh_call *call) {
    const lengths least = least_lengths(caller, call);
    if (!lapack_accept(caller, check_arguments(caller, call, least), call->info)) return;
    store_lengths(caller, call, least);
    if (is_query(call)) return;
    if (call->n > 0)
        solve(caller, call);
    else if (has_range(call))
        store_integer(caller, call->m, 0, 0);
}

/* A routine, with the fields that it has beside the common ones. */
#define SERVE(stem, kind, ...)                                                                     \
    void blas_##stem(const blas_caller *caller, blas_##stem##_args *call) {                        \
        serve(caller, &(eigh_call){kind, SAME(jobz), SAME(uplo), SAME(n), SAME(a), SAME(lda),      \
                                   SAME(w), SAME(work), SAME(lwork), SAME(info), __VA_ARGS__});    \
    }
#define SAME(field) .field = call->field
#define OF_PAIR .generalized = true, SAME(itype), SAME(b), SAME(ldb)
#define OF_SUBSET SAME(range), SAME(vl), SAME(vu), SAME(il), SAME(iu), SAME(m), SAME(z), SAME(ldz)
#define OF_RWORK SAME(rwork), SAME(lrwork)
#define OF_IWORK SAME(iwork), SAME(liwork)

SERVE(syev, PLAIN, .generalized = false)
SERVE(heev, PLAIN, .generalized = false)
SERVE(syevd, DIVIDING, OF_IWORK)
SERVE(heevd, DIVIDING, OF_RWORK, OF_IWORK)
SERVE(syevr, ROBUST, OF_SUBSET, SAME(isuppz), OF_IWORK)
SERVE(heevr, ROBUST, OF_SUBSET, SAME(isuppz), OF_RWORK, OF_IWORK)
SERVE(syevx, EXPERT, OF_SUBSET, SAME(ifail))
SERVE(heevx, EXPERT, OF_SUBSET, SAME(ifail))
SERVE(sygv, PLAIN, OF_PAIR)
SERVE(hegv, PLAIN, OF_PAIR)
SERVE(sygvd, DIVIDING, OF_PAIR, OF_IWORK)
SERVE(hegvd, DIVIDING, OF_PAIR, OF_RWORK, OF_IWORK)
SERVE(sygvx, EXPERT, OF_PAIR, OF_SUBSET, SAME(ifail))
SERVE(hegvx, EXPERT, OF_PAIR, OF_SUBSET, SAME(ifail))
