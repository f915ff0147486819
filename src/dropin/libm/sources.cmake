# Every process under `isobit exec` loads it, so it needs no other library of isobit's. Its symbols
# have no version, and so stand in for every version of glibc's.
file(GLOB libm_sources CONFIGURE_DEPENDS dropin/libm/*.c)
add_library(isobit_libm SHARED ${libm_sources} numerics/elements.c ${rounded_objects})
add_library(isobit::isobit_libm ALIAS isobit_libm)
target_compile_definitions(isobit_libm PRIVATE ISOBIT_VECTOR=${rounded_isa} ISOBIT_SUFFIX=f64
                           ISOBIT_IS_SCALAR=$<STREQUAL:${rounded_isa},scalar>)
target_compile_options(isobit_libm PRIVATE -fno-builtin)
target_link_libraries(isobit_libm PRIVATE -Wl,--as-needed m)
target_link_options(isobit_libm PRIVATE LINKER:-Bsymbolic-functions)
set_target_properties(isobit_libm PROPERTIES SOVERSION 0)
list(APPEND shared_targets isobit_libm)
