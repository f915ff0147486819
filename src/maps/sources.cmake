target_sources(isobit_core PRIVATE maps/maps.c maps/envelope.c)
isobit_add_variants(objects maps SOURCES maps/reference.c maps/settle.c)
list(APPEND tool_sources maps/trials.c)

if(ISOBIT_WITH_SIMD)
  file(GLOB map_kernels CONFIGURE_DEPENDS backends/simd/maps/*.c)
  isobit_add_variants(objects maps ISAS ${ISOBIT_FMA_ISAS} SOURCES ${map_kernels})
endif()
