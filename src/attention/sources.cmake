target_sources(isobit_core PRIVATE attention/attention.c attention/frequencies.c attention/rows.c)
isobit_add_variants(objects attention TYPES f32
                    SOURCES attention/attention_reference.c attention/rows_reference.c)

if(ISOBIT_WITH_SIMD)
  file(GLOB attention_kernels CONFIGURE_DEPENDS backends/simd/attention/*.c)
  isobit_add_variants(objects attention TYPES f32 ISAS ${ISOBIT_FMA_ISAS} SOURCES ${attention_kernels})
  # On x86, GCC interleaves independent vectors only if asked.
  set_source_files_properties(backends/simd/attention/rows.c backends/simd/attention/weights.c
      PROPERTIES COMPILE_OPTIONS $<$<C_COMPILER_ID:GNU>:-fschedule-insns>)
endif()
