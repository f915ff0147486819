/* LAPACK's conventions: info, workspace queries, and integers of the caller's width.
 *
 * The library brings its own workspace, so a routine only checks `lwork` against LAPACK's minimum,
 * and gives that minimum to a query. */
#ifndef ISOBIT_DROPIN_LAPACK_H
#define ISOBIT_DROPIN_LAPACK_H

#include "dropin/arguments.h"

enum { WORKSPACE_QUERY = -1 };

/* In `info`, for a call that failed in the library, as when memory runs out. LAPACKE's value. */
enum { LAPACK_FAILED = -1010 };

static inline int64_t load_integer(const blas_caller *caller, const void *integers, int64_t index) {
    return caller->integer_bytes == 4 ? ((const int32_t *)integers)[index]
                                      : ((const int64_t *)integers)[index];
}

static inline void store_integer(const blas_caller *caller, void *integers, int64_t index,
                                 int64_t value) {
    if (caller->integer_bytes == 4)
        ((int32_t *)integers)[index] = (int32_t)value;
    else
        ((int64_t *)integers)[index] = value;
}

/* Sets `info` for the first bad argument and tells xerbla; or, for VALID, zeroes it and gives true.
 */
static inline bool lapack_accept(const blas_caller *caller, int64_t bad, void *info) {
    store_integer(caller, info, 0, bad == VALID ? 0 : -bad);
    if (bad != VALID) blas_report(caller, bad);
    return bad == VALID;
}

/* blas_end, which also sets `info`: to `outcome` if the call ran. */
static inline bool lapack_end(const blas_caller *caller, const blas_service *service,
                              isobit_status status, int64_t outcome, void *info) {
    store_integer(caller, info, 0, status ? LAPACK_FAILED : outcome);
    return blas_end(caller, service, status);
}

static inline bool is_too_little(int64_t lwork, int64_t least) {
    return lwork != WORKSPACE_QUERY && lwork < isobit_max(1, least);
}

/* Stores a length, at least 1 and rounded up, in the first element of a workspace of this type. */
void lapack_store_length(isobit_precision type, void *work, int64_t length);

/* Stores the least length in `work`, if the routine has one, and gives whether that was all to do.
 */
static inline bool lapack_answers_query(const blas_caller *caller, void *work, int64_t lwork,
                                        int64_t least) {
    if (work) lapack_store_length(caller->precision, work, least);
    return lwork == WORKSPACE_QUERY;
}

/* The caller's integers as the library's indices: in place if they are as wide, else in a copy. */
typedef struct lapack_indices {
    isobit_matrix vector; /* with no memory its data is NULL, which the library refuses */
    void *given;
    int64_t few[64];
} lapack_indices;

void lapack_open_indices(const blas_caller *caller, const void *given, int64_t count, bool read,
                         lapack_indices *indices);
void lapack_close_indices(const blas_caller *caller, lapack_indices *indices, bool written);

#endif
