target_sources(isobit_core PRIVATE maps/map.c maps/reduce.c maps/envelope.c)
isobit_add_variants(objects maps SOURCES maps/reference.c maps/strided_range.c maps/vendor_results.c)

if(ISOBIT_WITH_SIMD)
  file(GLOB map_kernels CONFIGURE_DEPENDS backends/simd/maps/*.c)
  isobit_add_variants(objects maps ISAS ${ISOBIT_FMA_ISAS} SOURCES ${map_kernels})
  if(TARGET isobit_maps_avx512_f32 AND CMAKE_C_COMPILER_ID STREQUAL GNU)
    foreach(bits 32 64) # on x86, GCC interleaves independent vectors only if asked
      target_compile_options(isobit_maps_avx512_f${bits} PRIVATE -fschedule-insns)
    endforeach()
  endif()
endif()
