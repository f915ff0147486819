# What `isobit exec` and `isobit audit` need beside the drop-in's libraries. Adds to `shared_targets`.
add_library(isobit_numpy SHARED exec/numpy/choose.c exec/numpy/factorizations.c exec/numpy/loops.c
            exec/numpy/products.c exec/numpy/sorts.c exec/numpy/stacks.c
            exec/tally.c numerics/elements.c)
if(ISOBIT_WITH_SIMD)
  set(numpy_isas ${ISOBIT_FMA_ISAS})
endif()
isobit_add_variants(numpy_kernels numpy ISAS scalar ${numpy_isas} SOURCES exec/numpy/kernels.c)
isobit_add_variants(numpy_kernels numpy_complex ISAS scalar ${numpy_isas} OPTIONS
                    -fno-tree-vectorize -fno-tree-slp-vectorize SOURCES exec/numpy/complex_kernels.c)
target_sources(isobit_numpy PRIVATE ${numpy_kernels})
target_compile_definitions(isobit_numpy PRIVATE ISOBIT_WITH_SIMD=$<BOOL:${ISOBIT_WITH_SIMD}>)
target_link_libraries(isobit_numpy PRIVATE isobit m)

add_library(isobit_hook SHARED exec/hook.c exec/tally.c runtime/system.c runtime/text.c)
target_compile_definitions(isobit_hook PRIVATE ISOBIT_SCRIPTS="${ISOBIT_SCRIPTS}")
target_link_libraries(isobit_hook PRIVATE ${CMAKE_DL_LIBS})
set(exec_targets isobit_hook isobit_numpy)

include(CheckSymbolExists)
set(CMAKE_REQUIRED_QUIET ON)
check_symbol_exists(__GLIBC__ stdio.h ISOBIT_HAS_GLIBC) # whose loader alone has auditors
if(ISOBIT_HAS_GLIBC AND ISOBIT_VECTOR_ISAS)
  add_library(isobit_watch SHARED exec/watch/names.c exec/watch/stubs.c exec/watch/watch.c
              exec/tally.c)
  list(APPEND exec_targets isobit_watch)
endif()

set_target_properties(${exec_targets} PROPERTIES SOVERSION 0 INSTALL_RPATH $ORIGIN
                      BUILD_RPATH_USE_ORIGIN ON)
list(APPEND shared_targets ${exec_targets})

set(scripts_source ${PROJECT_SOURCE_DIR}/python/scripts)
file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE ${scripts_source} ${scripts_source}/*.py)
foreach(script IN LISTS scripts)
  configure_file(${scripts_source}/${script}
                 ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${ISOBIT_SCRIPTS}/${script} COPYONLY)
endforeach()
