target_sources(isobit_core PRIVATE window/window.c)
isobit_add_variants(objects window SOURCES window/reference.c window/gradient_reference.c)

if(ISOBIT_WITH_SIMD)
  file(GLOB window_kernels CONFIGURE_DEPENDS backends/simd/window/*.c)
  isobit_add_variants(objects window ISAS ${ISOBIT_FMA_ISAS} SOURCES ${window_kernels})
endif()
