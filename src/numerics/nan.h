/* The one NaN that is ever stored: positive, quiet, with no payload. */
#ifndef ISOBIT_NUMERICS_NAN_H
#define ISOBIT_NUMERICS_NAN_H

#define ISOBIT_NAN_F32 __builtin_nanf("")
#define ISOBIT_NAN_F64 __builtin_nan("")

#endif
