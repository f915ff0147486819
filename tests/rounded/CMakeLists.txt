# What tests/python/rounded_support.py loads, to reach the stages that the library hides.
set(stages $<TARGET_OBJECTS:isobit_rounded_scalar_f64>)
set(objects "$<FILTER:${stages},INCLUDE,/slow/|/tables/|/special[.]>")
isobit_add_variants(objects estimates TYPES f64 ISAS scalar ${ISOBIT_FMA_ISAS}
                    OPTIONS -O1 -DISOBIT_KEEP_LOOPS SOURCES estimates.c)
add_library(rounded_probes MODULE calls.c slow_paths.c sweep.c ${objects})
target_link_libraries(rounded_probes PRIVATE m)
