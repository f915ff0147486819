/* Operations on vectors, and on a matrix with vectors: levels 1 and 2 of BLAS, but for the dot and
 * general matrix-vector products, which gemm.h has.
 *
 * A call works in place on one problem in host memory, in f32, f64, c64 or c128. What it writes
 * must not overlap another operand. The bits do not depend on addresses, increments or leading
 * dimensions. A field that an operation does not name is ignored. */
#ifndef ISOBIT_VECTOR_H
#define ISOBIT_VECTOR_H

#include <isobit/matrix.h>

/* Element i is data[i * increment], at any address. The increment may be negative or zero, and the
 * elements are taken in order. */
typedef struct isobit_vector {
    void *data;
    int64_t increment;
} isobit_vector;

typedef enum isobit_vector_operation {
    ISOBIT_VECTOR_COPY = 1,          /* y = x, bit for bit */
    ISOBIT_VECTOR_SWAP = 2,          /* x and y, bit for bit */
    ISOBIT_VECTOR_SCALE = 3,         /* y = alpha y, where 1 reads nothing */
    ISOBIT_VECTOR_SCALE_BY_REAL = 4, /* the same, where alpha is one real */
    ISOBIT_VECTOR_ADD = 5,           /* y = alpha x + y, where a zero alpha reads nothing */
    ISOBIT_VECTOR_COMBINE = 6,       /* y = alpha x + beta y, where a zero factor reads nothing */
    ISOBIT_VECTOR_TRANSFORM = 7, /* (x, y) = (a x + b y, c x + d y); alpha is those four reals */
    /* These store at `result`. A magnitude is |re| + |im|. */
    ISOBIT_VECTOR_NORM = 8,              /* a real: the Euclidean length of x */
    ISOBIT_VECTOR_SUM_OF_MAGNITUDES = 9, /* a real */
    ISOBIT_VECTOR_LARGEST_INDEX = 10, /* an int64_t: the first of the largest magnitude, from 1 */
    ISOBIT_VECTOR_WIDE_DOT = 11       /* a double: x^T y of f32 vectors, summed in f64 */
} isobit_vector_operation;

typedef struct isobit_vector_args {
    size_t struct_size;
    isobit_precision precision;
    isobit_vector_operation operation;
    int64_t n;
    const void *alpha; /* an element */
    const void *beta;
    isobit_vector x, y;
    void *result;
} isobit_vector_args;

ISOBIT_API isobit_status isobit_apply_vector(const isobit_vector_args *args);

/* Where element (i, j) of a matrix is, as in BLAS. */
typedef enum isobit_storage {
    ISOBIT_STORED_FULL = 0,  /* a[j * leading + i] */
    ISOBIT_STORED_BAND = 1,  /* a[j * leading + above + i - j], if -above <= i - j <= below */
    ISOBIT_STORED_PACKED = 2 /* the columns of a triangle, one after the other */
} isobit_storage;

/* A Hermitian matrix is symmetric in the real types, and its diagonal's imaginary parts count as 0.
 * A product or a solution reads A as `reading` says. A zero alpha or beta reads nothing. */
typedef enum isobit_matrix_vector_operation {
    ISOBIT_BAND_PRODUCT = 1,        /* y = alpha A x + beta y */
    ISOBIT_HERMITIAN_PRODUCT = 2,   /* the same */
    ISOBIT_TRIANGULAR_PRODUCT = 3,  /* x = A x */
    ISOBIT_TRIANGULAR_SOLUTION = 4, /* x = A^-1 x */
    /* The updates take no band. */
    ISOBIT_GENERAL_UPDATE = 5,         /* A += alpha x y^T */
    ISOBIT_HERMITIAN_UPDATE = 6,       /* A += alpha x x^H, where alpha is one real */
    ISOBIT_HERMITIAN_RANK_2_UPDATE = 7 /* A += alpha x y^H + conj(alpha) y x^H */
} isobit_matrix_vector_operation;

typedef struct isobit_matrix_vector_args {
    size_t struct_size;
    isobit_precision precision;
    isobit_matrix_vector_operation operation;
    isobit_storage storage;
    isobit_part triangle; /* that is stored; all, for the band product and the general update */
    isobit_reading reading;
    int32_t unit_diagonal;            /* non-zero if a triangular matrix has ones there, unread */
    int32_t conjugate_x, conjugate_y; /* non-zero for an update to read the vector's conjugate */
    int64_t rows, columns;            /* as stored */
    int64_t below, above;             /* a band's diagonals; 0 on the side that a triangle lacks */
    const void *alpha;                /* an element */
    const void *beta;
    void *a;
    int64_t leading;
    isobit_vector x, y;
} isobit_matrix_vector_args;

ISOBIT_API isobit_status isobit_apply_matrix_vector(const isobit_matrix_vector_args *args);

#endif
