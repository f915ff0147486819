file(GLOB model_sources CONFIGURE_DEPENDS model/*.c)
target_sources(isobit_core PRIVATE ${model_sources})

if(ISOBIT_WITH_SIMD)
  isobit_add_variants(objects model TYPES f32 ISAS ${ISOBIT_FMA_ISAS} SOURCES backends/simd/model.c)
endif()
