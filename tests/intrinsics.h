/* What precompile_intrinsics.sh precompiles. */
#ifdef __aarch64__
#include <arm_neon.h>
#else
#include <immintrin.h>
#endif
