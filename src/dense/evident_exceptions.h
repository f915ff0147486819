/* A kernel's padding lanes can raise flags that the operation does not, as an infinity times a zero
 * does. Such a flag leaves no trace in the output, by which it is told apart. */
#ifndef ISOBIT_DENSE_EVIDENT_EXCEPTIONS_H
#define ISOBIT_DENSE_EVIDENT_EXCEPTIONS_H

#include "dense/view.h"

/* Those of `raised` that a part of an output on the host bears out: invalid with a NaN, overflow
 * and division by zero with anything not finite, and underflow always. */
uint32_t isobit_evident_exceptions(uint32_t raised, isobit_precision type,
                                   const isobit_view *output, isobit_part part);

#endif
