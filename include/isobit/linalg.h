/* Dense linear algebra in f32, f64, c64 and c128. matrix.h has the rules that its calls share. */
#ifndef ISOBIT_LINALG_H
#define ISOBIT_LINALG_H

#include <isobit/eig.h>
#include <isobit/eigh.h>
#include <isobit/matrix.h>
#include <isobit/qr.h>
#include <isobit/solve.h>
#include <isobit/svd.h>
#include <isobit/symmetric.h>
#include <isobit/vector.h>

#endif
