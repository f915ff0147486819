# Timing loops that the Python benchmarks load, so that no interpreter cost enters a ratio.
if(ISOBIT_SHARED)
  set(objects)
  isobit_add_variants(objects limits ISAS ${ISOBIT_VECTOR_ISAS} SOURCES limits.c)
  add_library(isobit_bench_loops MODULE loops.c libm_loops.c ${objects})
endif()

# The library again, with its tasks run one by one and timed, for cores.py.
if(ISOBIT_SHARED AND CMAKE_SYSTEM_NAME STREQUAL Linux)
  add_library(isobit_bench_tasks MODULE timed_tasks.c ${ISOBIT_OBJECTS})
  target_link_libraries(isobit_bench_tasks PRIVATE Threads::Threads m ${CMAKE_DL_LIBS})
  target_link_options(isobit_bench_tasks PRIVATE LINKER:--wrap=isobit_run_tasks
                      LINKER:-Bsymbolic-functions)
endif()
