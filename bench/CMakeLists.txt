# Timing loops that the Python benchmarks load, so that no interpreter cost enters a ratio.
if(ISOBIT_SHARED)
  set(objects)
  isobit_add_variants(objects limits ISAS ${ISOBIT_VECTOR_ISAS} SOURCES limits.c)
  add_library(isobit_bench_loops MODULE loops.c ${objects})
endif()
