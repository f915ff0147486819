target_sources(isobit_core PRIVATE tensor/expression.c tensor/masked_attention.c
               tensor/resample.c tensor/window_argmax.c)

set(tensor_isas scalar)
if(ISOBIT_WITH_SIMD)
  list(APPEND tensor_isas ${ISOBIT_FMA_ISAS})
endif()
isobit_add_variants(objects tensor ISAS ${tensor_isas}
                    SOURCES tensor/expression_kernel.c tensor/masked_attention_kernel.c
                    tensor/resample_kernel.c tensor/window_argmax_kernel.c)
