# The drop-in uses the shared library's public API, and has its own copy of the variable readers and
# of the kernels for small calls. A name that ends in _kernels.c is compiled as in linalg, and one
# in _typed.c for each type.
file(GLOB dropin_sources CONFIGURE_DEPENDS dropin/*.c)
list(FILTER dropin_sources EXCLUDE REGEX "_(kernels|typed).c$")
set(all_types ${linalg_real_types} ${linalg_complex_types})
isobit_add_variants(dropin_objects dropin TYPES ${all_types} OPTIONS ${linalg_options}
                    SOURCES dropin/givens_typed.c)
isobit_add_variants(dropin_objects dropin_kernels TYPES ${all_types} OPTIONS ${linalg_options}
                    ISAS ${linalg_isas} scalar SOURCES dropin/direct_kernels.c
                    dropin/direct_product_kernels.c dropin/direct_solve_kernels.c
                    dropin/direct_triangular_kernels.c)
foreach(isa IN LISTS linalg_isas ITEMS scalar)
  foreach(type IN LISTS all_types)
    set(kernels $<TARGET_OBJECTS:isobit_linalg_kernels_${isa}_${type}>)
    list(APPEND dropin_objects $<FILTER:${kernels},INCLUDE,/linalg/vector/>
         $<FILTER:${kernels},INCLUDE,/linalg/small/>)
  endforeach()
endforeach()

add_library(isobit_blas SHARED ${dropin_sources} ${dropin_objects} exec/tally.c numerics/elements.c
            runtime/system.c runtime/text.c runtime/variables.c)
add_library(isobit::isobit_blas ALIAS isobit_blas)
target_compile_definitions(isobit_blas PRIVATE ISOBIT_WITH_SIMD=$<BOOL:${ISOBIT_WITH_SIMD}>)
# A vectorizer would read as wide vectors the arguments that were just stored one by one.
target_compile_options(isobit_blas PRIVATE -fno-tree-slp-vectorize)
if(avx2 IN_LIST ISOBIT_VECTOR_ISAS) # as for dispatch.c
  target_compile_options(isobit_blas PRIVATE -mtune=skylake)
endif()
target_link_libraries(isobit_blas PRIVATE isobit Threads::Threads m ${CMAKE_DL_LIBS})
set_target_properties(isobit_blas PROPERTIES SOVERSION 0 INSTALL_RPATH $ORIGIN
                      BUILD_RPATH_USE_ORIGIN ON)
