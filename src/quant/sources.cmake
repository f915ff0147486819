file(GLOB decoders CONFIGURE_DEPENDS quant/decode_*.c io/gguf*.c io/signature.c)
target_sources(isobit_core PRIVATE ${decoders} quant/codebooks.c quant/convert.c quant/cut.c
                                   quant/kinds.c quant/linear.c quant/packed.c)
isobit_add_variants(objects quant TYPES f32 SOURCES quant/decode.c quant/linear_reference.c)

if(ISOBIT_WITH_SIMD)
  set(linear backends/simd/linear)
  file(GLOB kind_families CONFIGURE_DEPENDS ${linear}/kinds_*.c)
  target_sources(isobit_core PRIVATE ${linear}/run.c)
  isobit_add_variants(objects linear_kernel TYPES f32 ISAS ${ISOBIT_FMA_ISAS} SOURCES ${linear}/kernel.c)
  isobit_add_variants(objects linear TYPES f32 ISAS ${ISOBIT_FMA_ISAS} ${ISOBIT_BYTE_DOT_ISAS}
                      SOURCES ${kind_families} ${linear}/floats.c ${linear}/gather.c
                              ${linear}/panels.c ${linear}/quantize.c ${linear}/task.c ${linear}/tiles.c)
  if(avx2 IN_LIST ISOBIT_FMA_ISAS)
    isobit_add_variants(objects linear_in_place TYPES f32 ISAS ${ISOBIT_FMA_ISAS} SOURCES ${linear}/in_place.c)
  endif()
endif()
