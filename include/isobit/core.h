/* Versions, statuses and the names that every subject shares.
 *
 * Rules for the whole API:
 * - Every call is safe from many threads at once, and after fork.
 * - A struct that starts with `struct_size` may gain fields at its end. Set it to sizeof the
 *   struct and zero what you do not use: zero always keeps the earlier behaviour. Set it in one
 *   that a call fills in, too. Other structs never change.
 * - Enums only gain members, so a later library may return one that this header lacks.
 * - A function that frees or closes takes NULL. The caller never frees a string that it is given.
 */
#ifndef ISOBIT_CORE_H
#define ISOBIT_CORE_H

#include <stddef.h>
#include <stdint.h>

#define ISOBIT_VERSION "0.2.0"

#ifdef __cplusplus
#define ISOBIT_API extern "C" __attribute__((visibility("default")))
#else
#define ISOBIT_API extern __attribute__((visibility("default")))
#endif

/* The errors from ARGUMENT to FORMAT are refusals, which leave outputs untouched. */
typedef enum isobit_status {
    ISOBIT_OK = 0,
    ISOBIT_ERROR_ARGUMENT = 1,
    ISOBIT_ERROR_LIMIT = 2, /* a size overflows or is past a stated limit */
    ISOBIT_ERROR_MEMORY = 3,
    ISOBIT_ERROR_BACKEND = 4, /* the named backend, or the arrays' GPU, cannot take the call */
    ISOBIT_ERROR_IO = 5,
    ISOBIT_ERROR_FORMAT = 6,   /* a file's content is damaged or unsupported */
    ISOBIT_CANCELLED = 7,      /* stopped by the progress callback; outputs are partly written */
    ISOBIT_ERROR_DEVICE = 8,   /* a GPU failed; what it held or was writing is lost */
    ISOBIT_ERROR_WORKSPACE = 9 /* memory ran out midway; outputs are partly written */
} isobit_status;

/* The types of elements. A call takes f32 and f64 unless it says otherwise, and refuses the rest by
 * name. f16 and bf16 are for storage: they are computed in f32. */
typedef enum isobit_precision {
    ISOBIT_F32 = 1,
    ISOBIT_F64 = 2,
    ISOBIT_F16 = 3,
    ISOBIT_BF16 = 4,
    ISOBIT_C64 = 5, /* a pair of f32 */
    ISOBIT_C128 = 6
} isobit_precision;

typedef enum isobit_formula {
    ISOBIT_FORMULA_GEMM = 1,
    ISOBIT_FORMULA_LINEAR = 2,
    ISOBIT_FORMULA_EXP = 3,
    ISOBIT_FORMULA_LOG = 4,
    ISOBIT_FORMULA_LOG1P = 5,
    ISOBIT_FORMULA_EXPM1 = 6,
    ISOBIT_FORMULA_SQRT = 7,
    ISOBIT_FORMULA_TANH = 8,
    ISOBIT_FORMULA_SIN = 9,
    ISOBIT_FORMULA_COS = 10,
    ISOBIT_FORMULA_ERF = 11,
    ISOBIT_FORMULA_POW = 12,
    ISOBIT_FORMULA_SUM = 13,
    ISOBIT_FORMULA_MAX = 14,
    ISOBIT_FORMULA_LOGSUMEXP = 15,
    ISOBIT_FORMULA_SOFTMAX = 16,
    ISOBIT_FORMULA_WINDOW_PRODUCT = 17,
    ISOBIT_FORMULA_WINDOW_REDUCE = 18,
    ISOBIT_FORMULA_BATCH_NORM = 19,
    ISOBIT_FORMULA_GRAPH = 20,
    ISOBIT_FORMULA_DISTANCES = 21,
    ISOBIT_FORMULA_EDGES = 22,
    ISOBIT_FORMULA_H0 = 23,
    ISOBIT_FORMULA_RIPS = 24,
    ISOBIT_FORMULA_MAXWELL_TM = 25,
    ISOBIT_FORMULA_MAXWELL_3D = 26,
    ISOBIT_FORMULA_SIGMOID = 27,
    ISOBIT_FORMULA_MIN = 28,
    ISOBIT_FORMULA_SQUARE = 29,
    ISOBIT_FORMULA_WINDOW_GRADIENT = 30,
    ISOBIT_FORMULA_VECTOR = 31,
    ISOBIT_FORMULA_MATRIX_VECTOR = 32,
    ISOBIT_FORMULA_STRUCTURED_PRODUCT = 33,
    ISOBIT_FORMULA_TRIANGULAR = 34,
    ISOBIT_FORMULA_LU = 35,
    ISOBIT_FORMULA_CHOLESKY = 36,
    ISOBIT_FORMULA_LDL = 37,
    ISOBIT_FORMULA_QR = 38,
    ISOBIT_FORMULA_LEAST_SQUARES = 39,
    ISOBIT_FORMULA_EIGH = 40,
    ISOBIT_FORMULA_SVD = 41,
    ISOBIT_FORMULA_EIG = 42,
    ISOBIT_FORMULA_ROUNDED = 43,
    ISOBIT_FORMULA_NORMALIZE = 44,
    ISOBIT_FORMULA_ROTARY = 45,
    ISOBIT_FORMULA_GLU = 46,
    ISOBIT_FORMULA_ATTENTION = 47,
    ISOBIT_FORMULA_MODEL = 48,
    ISOBIT_FORMULA_NEAREST = 49,
    ISOBIT_FORMULA_GREEDY = 50,
    ISOBIT_FORMULA_CUBICAL = 51,
    ISOBIT_FORMULA_BOTTLENECK = 52,
    ISOBIT_FORMULA_WASSERSTEIN = 53,
    ISOBIT_FORMULA_EXPRESSION = 54,
    ISOBIT_FORMULA_MASKED_ATTENTION = 55,
    ISOBIT_FORMULA_WINDOW_ARGMAX = 56,
    ISOBIT_FORMULA_RESAMPLE = 57
} isobit_formula;

/* How a formula is called. */
typedef enum isobit_form {
    ISOBIT_FORM_OWN = 1, /* through functions of its own; the others, through array.h */
    ISOBIT_FORM_MAP = 2,
    ISOBIT_FORM_BINARY_MAP = 3,
    ISOBIT_FORM_REDUCTION = 4,    /* a result for each line of an array */
    ISOBIT_FORM_NORMALIZATION = 5 /* a line of results for each line */
} isobit_form;

typedef enum isobit_backend {
    ISOBIT_BACKEND_DEFAULT = 0,
    ISOBIT_BACKEND_AUTO = 1, /* go down the formula's offer chain */
    ISOBIT_BACKEND_REFERENCE = 2,
    ISOBIT_BACKEND_SIMD = 3,
    ISOBIT_BACKEND_BLAS = 4,
    ISOBIT_BACKEND_FUSED = 5,
    ISOBIT_BACKEND_STABLEHLO = 6,
    ISOBIT_BACKEND_CUDA = 7,
    ISOBIT_BACKEND_ACCELERATE = 8,
    ISOBIT_BACKEND_METAL = 9,
    ISOBIT_BACKEND_CUBLAS = 10
} isobit_backend;

typedef enum isobit_isa {
    ISOBIT_ISA_DEFAULT = 0,
    ISOBIT_ISA_AUTO = 1, /* as a cap: none. On a path: a GPU, or a vendor library's choice. */
    ISOBIT_ISA_SCALAR = 2,
    ISOBIT_ISA_AVX = 3,
    ISOBIT_ISA_AVX2 = 4,   /* with FMA and F16C */
    ISOBIT_ISA_AVX512 = 5, /* F, DQ, BW and VL */
    ISOBIT_ISA_NEON = 6,
    ISOBIT_ISA_NAX = 7 /* an Apple GPU's Neural Accelerators: no cap affects it */
} isobit_isa;

typedef enum isobit_fidelity {
    ISOBIT_FIDELITY_DEFAULT = 0,
    ISOBIT_FIDELITY_IDENTICAL = 1, /* the reference's bits */
    ISOBIT_FIDELITY_ENVELOPE = 2   /* within the formula's stated error bound */
} isobit_fidelity;

/* Selects an enum for isobit_name and isobit_parse_name. */
typedef enum isobit_vocabulary {
    ISOBIT_NAMES_PRECISION = 1,
    ISOBIT_NAMES_FORMULA = 2,
    ISOBIT_NAMES_BACKEND = 3,
    ISOBIT_NAMES_ISA = 4,
    ISOBIT_NAMES_FIDELITY = 5,
    ISOBIT_NAMES_DISPATCH = 6,
    ISOBIT_NAMES_EVIDENCE = 7,
    ISOBIT_NAMES_GATE = 8,
    ISOBIT_NAMES_VERDICT = 9
} isobit_vocabulary;

/* The version of the library that is loaded, which may be newer than ISOBIT_VERSION. */
ISOBIT_API const char *isobit_version(void);

/* The version of the bits: of every formula's order of operations, and of the pinned digests. */
ISOBIT_API int32_t isobit_numerics_version(void);

/* The cause of this thread's latest failure. Valid until its next failure. */
ISOBIT_API const char *isobit_last_error(void);

/* A member's name, such as "avx2". Members are numbered from 1 without gaps; others give NULL. */
ISOBIT_API const char *isobit_name(isobit_vocabulary vocabulary, int32_t value);

/* Zero for a value that is no formula. */
ISOBIT_API isobit_form isobit_formula_form(isobit_formula formula);

/* The member called `name`, in any letter case. The error lists the names that exist. */
ISOBIT_API isobit_status isobit_parse_name(isobit_vocabulary vocabulary, const char *name,
                                           int32_t *value);

#endif
