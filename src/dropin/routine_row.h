/* A file lists the routines that it exports as rows, and gives the list to BLAS_EXPORT:
 *
 *   ROUTINE(stem, interfaces, names by type, result, parameters in CBLAS's order...)
 *
 * From a row come the struct blas_STEM_args, the symbols of each type under every naming scheme,
 * and the declaration of blas_STEM, which is all that is left to write. */
#ifndef ISOBIT_DROPIN_ROUTINE_ROW_H
#define ISOBIT_DROPIN_ROUTINE_ROW_H

#include <isobit/core.h>
#include <stdbool.h>

#include "dropin/float_entry.h"

/* The symbol that was called. It holds no pointer, so thousands cost the loader nothing. */
typedef struct blas_caller {
    isobit_precision precision;
    bool is_cblas;
    unsigned char integer_bytes; /* of the integers behind an IN or OUT, such as pivots and info */
    char routine[22];            /* "sgemm" */
    char symbol[40];             /* "scipy_cblas_sgemm64_" */
} blas_caller;

/* CBLAS's enums as Fortran's letters; 0 for a bad value. */
static inline char blas_letter(int value, int first, const char *letters, int count) {
    return (char)(value >= first && value - first < count ? letters[value - first] : 0);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names */
/* clang-format off */

/* Interfaces, as their naming schemes: X(form, prefix, suffix, integer, ...). The system's names
 * come first; then those with 64-bit integers, of OpenBLAS (in NumPy 1 and Julia) and of Netlib and
 * MKL; then those of SciPy's wheels, and of NumPy 2's. */
#define BLAS_INTERFACE_CBLAS(X, ...)                                                               \
    X(CBLAS, cblas_, , int32_t, __VA_ARGS__)                                                       \
    X(CBLAS, cblas_, 64_, int64_t, __VA_ARGS__)                                                    \
    X(CBLAS, cblas_, _64, int64_t, __VA_ARGS__)                                                    \
    X(CBLAS, scipy_cblas_, , int32_t, __VA_ARGS__)                                                 \
    X(CBLAS, scipy_cblas_, 64_, int64_t, __VA_ARGS__)
#define BLAS_INTERFACE_FORTRAN(X, ...)                                                             \
    X(FORTRAN, , _, int32_t, __VA_ARGS__)                                                          \
    X(FORTRAN, , _64_, int64_t, __VA_ARGS__)                                                       \
    X(FORTRAN, scipy_, _, int32_t, __VA_ARGS__)                                                    \
    X(FORTRAN, scipy_, _64_, int64_t, __VA_ARGS__)
#define BLAS_INTERFACE_BOTH(X, ...)                                                                \
    BLAS_INTERFACE_CBLAS(X, __VA_ARGS__) BLAS_INTERFACE_FORTRAN(X, __VA_ARGS__)

/* Types: the member, an element, its real part, and a scalar as CBLAS passes it. */
#define BLAS_TYPE_S ISOBIT_F32,  float,           float,  float
#define BLAS_TYPE_D ISOBIT_F64,  double,          double, double
#define BLAS_TYPE_C ISOBIT_C64,  float _Complex,  float,  const void *
#define BLAS_TYPE_Z ISOBIT_C128, double _Complex, double, const void *

/* Names by type. They are written out, since not all follow a rule: ALL(snrm2, dnrm2, scnrm2, ...) */
#define BLAS_NAMES_SINGLE(s)    BLAS_IN_SINGLE, s
#define BLAS_NAMES_REAL(...)    BLAS_IN_REAL, __VA_ARGS__
#define BLAS_NAMES_COMPLEX(...) BLAS_IN_COMPLEX, __VA_ARGS__
#define BLAS_NAMES_ALL(...)     BLAS_IN_ALL, __VA_ARGS__
#define BLAS_IN_SINGLE(s, X, ...)     X(BLAS_SYMBOL, S, s, __VA_ARGS__)
#define BLAS_IN_REAL(s, d, X, ...)    X(BLAS_SYMBOL, S, s, __VA_ARGS__) X(BLAS_SYMBOL, D, d, __VA_ARGS__)
#define BLAS_IN_COMPLEX(c, z, X, ...) X(BLAS_SYMBOL, C, c, __VA_ARGS__) X(BLAS_SYMBOL, Z, z, __VA_ARGS__)
#define BLAS_IN_ALL(s, d, c, z, ...)  BLAS_IN_REAL(s, d, __VA_ARGS__) BLAS_IN_COMPLEX(c, z, __VA_ARGS__)

/* Results: the symbol's type, that of the zeroed variable behind `result`, and what is done with
 * it. An INDEX is 64 bits wide, which also reads right as 32. */
#define BLAS_RESULT_VOID(element, part)    void,    char,    (void)
#define BLAS_RESULT_ELEMENT(element, part) element, element, return
#define BLAS_RESULT_PART(element, part)    part,    part,    return
#define BLAS_RESULT_DOUBLE(element, part)  double,  double,  return
#define BLAS_RESULT_INDEX(element, part)   int64_t, int64_t, return

/* Parameters: X(name, its field, CBLAS's parameter and value, Fortran's parameter and value).
 * Each parameter has a comma in front, so that one can be missing. A scalar stays behind a pointer,
 * to be read in the standard float mode. A letter is in either case, and 0 for a bad enum. Fortran
 * also passes each string's length, after the other arguments, where it can be ignored. */
#define BLAS_KIND_INT(X, name, integer, part, scalar)                                              \
    X(name, int64_t name;, (, integer name), name, (, const integer *name), *name)
#define BLAS_KIND_SCALAR(X, name, integer, part, scalar)                                           \
    X(name, const void *name;, (, scalar name), BLAS_ADDRESS(name), (, const void *name), name)
#define BLAS_KIND_PART(X, name, integer, part, scalar) /* a real scalar, in complex types too */   \
    BLAS_KIND_SCALAR(X, name, integer, part, part)
#define BLAS_KIND_IN(X, name, ...)                                                                 \
    X(name, const void *name;, (, const void *name), name, (, const void *name), name)
#define BLAS_KIND_OUT(X, name, ...)                                                                \
    X(name, void *name;, (, void *name), name, (, void *name), name)
#define BLAS_KIND_ORDER(X, name, ...) /* 'R' or 'C', for row or column major */                    \
    X(name, char name;, (, int name), blas_letter(name, 101, "RC", 2), (), 'C')
#define BLAS_KIND_TRANS(X, name, ...)  BLAS_LETTER(X, name, 111, "NTCR") /* 'R' only conjugates */
#define BLAS_KIND_UPLO(X, name, ...)   BLAS_LETTER(X, name, 121, "UL")
#define BLAS_KIND_DIAG(X, name, ...)   BLAS_LETTER(X, name, 131, "NU")
#define BLAS_KIND_SIDE(X, name, ...)   BLAS_LETTER(X, name, 141, "LR")
#define BLAS_KIND_LETTER(X, name, ...) BLAS_LETTER(X, name, 0, "") /* any of LAPACK's */
#define BLAS_KIND_NONE(...)
#define BLAS_LETTER(X, name, first, letters)                                                       \
    X(name, char name;, (, int name), blas_letter(name, first, letters, sizeof letters - 1),       \
      (, const char *name), *name)
#define BLAS_ADDRESS(scalar) _Generic(scalar, const void *: scalar, default: &scalar)

/* The columns of a parameter. */
#define BLAS_FIELD(name, field, ...) field
#define BLAS_CBLAS_PARAMETER(name, field, parameter, ...) BLAS_UNPACK parameter
#define BLAS_CBLAS_VALUE(name, field, parameter, value, ...) .name = value,
#define BLAS_FORTRAN_PARAMETER(name, field, c, c_value, parameter, value) BLAS_UNPACK parameter
#define BLAS_FORTRAN_VALUE(name, field, c, c_value, parameter, value) .name = value,
#define BLAS_IS_CBLAS true
#define BLAS_IS_FORTRAN false

/* Applies column X to each of up to 24 parameters. `types` is (integer, part, scalar). */
#define BLAS_EACH(X, types, ...)                                                                   \
    BLAS_EACH_PADDED(X, types, __VA_ARGS__, BLAS_PAD, BLAS_PAD, BLAS_PAD, BLAS_PAD)
#define BLAS_PAD (NONE, ), (NONE, ), (NONE, ), (NONE, ), (NONE, ), (NONE, )
#define BLAS_EACH_PADDED(...) BLAS_EACH_24(__VA_ARGS__)
#define BLAS_EACH_24(X, T, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, ...) \
    BLAS_EACH_6(X, T, a, b, c, d, e, f) BLAS_EACH_6(X, T, g, h, i, j, k, l)                        \
    BLAS_EACH_6(X, T, m, n, o, p, q, r) BLAS_EACH_6(X, T, s, t, u, v, w, x)
#define BLAS_EACH_6(X, T, a, b, c, d, e, f)                                                        \
    BLAS_ONE(X, T, a) BLAS_ONE(X, T, b) BLAS_ONE(X, T, c)                                          \
    BLAS_ONE(X, T, d) BLAS_ONE(X, T, e) BLAS_ONE(X, T, f)
#define BLAS_ONE(X, T, parameter) BLAS_ONE_UNPACKED(X, BLAS_UNPACK parameter, BLAS_UNPACK T)
#define BLAS_ONE_UNPACKED(...) BLAS_KIND(__VA_ARGS__)
#define BLAS_KIND(X, kind, ...) BLAS_KIND_##kind(X, __VA_ARGS__)
#define BLAS_UNPACK(...) __VA_ARGS__
#define BLAS_WITHOUT_COMMA(...) BLAS_REST(__VA_ARGS__)
#define BLAS_REST(first, ...) __VA_ARGS__

#define BLAS_EXPORT(ROUTINES) ROUTINES(BLAS_DECLARE_ROUTINE) ROUTINES(BLAS_DEFINE_SYMBOLS)

/* A row's declarations. The routine may change its arguments. */
#define BLAS_DECLARE_ROUTINE(stem, interfaces, names, returns, ...)                                \
    typedef struct blas_##stem##_args {                                                            \
        BLAS_EACH(BLAS_FIELD, (, , ), __VA_ARGS__)                                                 \
        void *result;                                                                              \
    } blas_##stem##_args;                                                                          \
    void blas_##stem(const blas_caller *caller, blas_##stem##_args *call);

/* A row's symbols. Each only gathers its arguments, and they share the way in. That sets the float
 * mode first, since widening a subnormal alpha, or comparing it with zero, depends on the mode. */
#define BLAS_DEFINE_SYMBOLS(stem, interfaces, names, returns, ...)                                 \
    __attribute__((noinline))                                                                      \
    static void set_mode_for_##stem(const blas_caller *caller, blas_##stem##_args *call) {         \
        isobit_float_mode mode = isobit_enter_float_mode();                                        \
        blas_##stem(caller, call);                                                                 \
        blas_leave_float_mode(mode);                                                               \
    }                                                                                              \
    __attribute__((noinline))                                                                      \
    static void enter_##stem(const blas_caller *caller, blas_##stem##_args *call) {                \
        if (blas_is_in_standard_mode()) blas_##stem(caller, call);                                 \
        else set_mode_for_##stem(caller, call);                                                    \
    }                                                                                              \
    BLAS_IN_TYPES_UNPACKED(BLAS_NAMES_##names, BLAS_INTERFACE_##interfaces, stem, returns, __VA_ARGS__)
#define BLAS_IN_TYPES_UNPACKED(...) BLAS_IN_TYPES(__VA_ARGS__)
#define BLAS_IN_TYPES(TYPES, ...) TYPES(__VA_ARGS__)

#define BLAS_SYMBOL(form, prefix, suffix, integer, type, name, ...)                                \
    BLAS_TYPED_UNPACKED(form, prefix##name##suffix, #name, integer, BLAS_TYPE_##type, __VA_ARGS__)
#define BLAS_TYPED_UNPACKED(...) BLAS_TYPED(__VA_ARGS__)
#define BLAS_TYPED(form, symbol, name, integer, member, element, part, scalar, stem, returns, ...) \
    BLAS_FUNCTION_UNPACKED(form, symbol, name, integer, member, (integer, part, scalar), stem,     \
                           BLAS_RESULT_##returns(element, part), __VA_ARGS__)
#define BLAS_FUNCTION_UNPACKED(...) BLAS_FUNCTION(__VA_ARGS__)
#define BLAS_FUNCTION(form, symbol, name, integer, member, types, stem, type, held, finish, ...)   \
    ISOBIT_API type symbol(BLAS_WITHOUT_COMMA(BLAS_EACH(BLAS_##form##_PARAMETER, types, __VA_ARGS__))); \
    type symbol(BLAS_WITHOUT_COMMA(BLAS_EACH(BLAS_##form##_PARAMETER, types, __VA_ARGS__))) {      \
        BLAS_SHORTCUT(stem, member, type, BLAS_##form##_VALUE, types, __VA_ARGS__)                 \
        static const blas_caller caller = {member, BLAS_IS_##form, sizeof(integer), name, #symbol}; \
        held answer = 0;                                                                           \
        enter_##stem(&caller, &(blas_##stem##_args){                                               \
            BLAS_EACH(BLAS_##form##_VALUE, types, __VA_ARGS__) .result = &answer});                \
        finish answer;                                                                             \
    }

/* A file may define this before BLAS_EXPORT, as statements that each of its symbols starts with.
 * BLAS_EACH of the arguments from `VALUE` on initializes the routine's struct. */
#define BLAS_SHORTCUT(stem, member, type, VALUE, ...)

/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
