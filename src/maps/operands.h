/* The arrays of an elementwise call, by MAP_Y, MAP_X and MAP_SECOND. */
#ifndef ISOBIT_MAPS_OPERANDS_H
#define ISOBIT_MAPS_OPERANDS_H

#include "maps/maps.h"
#include "runtime/array.h"

/* For arrays whose types are in the set `types`. The inputs get the shape of y. */
isobit_status isobit_check_operands(uint32_t types, const char *const *names,
                                    const isobit_array *const *given, int count,
                                    isobit_checked_array *arrays, isobit_place *place);

/* Elements are taken in the order of y's memory. Gives whether a kernel needs the layouts. */
bool isobit_lay_out(const isobit_checked_array *arrays, int count, isobit_strided *operands);

#endif
