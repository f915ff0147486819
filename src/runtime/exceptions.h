/* Keeps the floating-point exceptions of a call for isobit_take_exceptions. */
#ifndef ISOBIT_RUNTIME_EXCEPTIONS_H
#define ISOBIT_RUNTIME_EXCEPTIONS_H

#include <stdint.h>

void isobit_withhold_exceptions(uint32_t exceptions);

#endif
