/* isobit: fast compute with the same bits on every machine. This header includes all others. */
#ifndef ISOBIT_ISOBIT_H
#define ISOBIT_ISOBIT_H

#include <isobit/array.h>
#include <isobit/attention.h>
#include <isobit/backends.h>
#include <isobit/core.h>
#include <isobit/cubical.h>
#include <isobit/cuda.h>
#include <isobit/diagrams.h>
#include <isobit/engine.h>
#include <isobit/gemm.h>
#include <isobit/gguf.h>
#include <isobit/graph.h>
#include <isobit/hardware.h>
#include <isobit/layer.h>
#include <isobit/linalg.h>
#include <isobit/linear.h>
#include <isobit/maps.h>
#include <isobit/model.h>
#include <isobit/quant.h>
#include <isobit/rounded.h>
#include <isobit/settings.h>
#include <isobit/tensor.h>
#include <isobit/topology.h>
#include <isobit/wave.h>
#include <isobit/window.h>

#endif
