/* Stands in for the standard headers under NVRTC, which has their functions built in. */
#ifndef ISOBIT_KERNELS_STANDARD_CUH
#define ISOBIT_KERNELS_STANDARD_CUH

typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned uint32_t;
typedef long int64_t;
typedef unsigned long uint64_t;
typedef unsigned long uintptr_t;

#define INT64_C(value) value##L
#define UINT64_C(value) value##UL
#define FLT_MIN 0x1p-126F
#define DBL_MIN 0x1p-1022
#define INFINITY __int_as_float(0x7F800000)

/* Of GCC's extensions, those that the shared headers use. */
#define __builtin_nanf(payload) __int_as_float(0x7FC00000)
#define __builtin_nan(payload) __longlong_as_double(0x7FF8000000000000)
#define __builtin_memcpy memcpy
#define __extension__

#endif
