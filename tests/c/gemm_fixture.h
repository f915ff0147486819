/* Random products in random layouts, between guard pages. */
#ifndef ISOBIT_TESTS_GEMM_FIXTURE_H
#define ISOBIT_TESTS_GEMM_FIXTURE_H

#include "check.h"

typedef enum storage_order { ROWS, COLUMNS, ANY_LAYOUT } storage_order;

/* `first` to `first + bytes` touches an inaccessible page at one end. Gaps between elements hold
 * NaN, so that reading one shows in the result, and writing one shows in a comparison. */
typedef struct matrix {
    isobit_precision precision;
    int64_t rows, columns, batch;
    isobit_strides strides;
    char *data, *first, *mapping;
    size_t bytes, mapped_bytes;
} matrix;

matrix random_matrix(isobit_precision precision, int64_t rows, int64_t columns, int64_t batch,
                     storage_order order);
void free_matrix(matrix *it);
/* The real (0) or imaginary (1) parts of a matrix, which `get` and `set` take. */
matrix part_of(const matrix *it, int part);
double get(const matrix *it, int64_t member, int64_t i, int64_t j);
void set(const matrix *it, int64_t member, int64_t i, int64_t j, double value);
void fill_matrix(const matrix *it, double value);

typedef struct fixture {
    matrix a, b, c;
    isobit_gemm_args args;
    char *before, *expected; /* C's bytes at the start, and after the reference */
} fixture;

fixture random_product(isobit_precision precision, int64_t m, int64_t n, int64_t k, int64_t batch,
                       storage_order a_order, storage_order b_order, storage_order c_order);
void free_fixture(fixture *it);

/* Runs the reference on the fixture as it stands, and puts C back. Leaves the backend on auto. */
void compute_expected(fixture *it);

/* Runs under the thread's settings, compares with the reference, and puts C back. */
void check_product(fixture *it);

/* check_product on each identical SIMD path of this machine. */
void check_paths(fixture *it, int64_t threads);

/* The instruction sets of those paths, ending with 0. */
const isobit_isa *identical_isas(void);

#define EACH_PRECISION(p) for (isobit_precision p = ISOBIT_F32; (p) <= ISOBIT_F64; (p)++)

#endif
