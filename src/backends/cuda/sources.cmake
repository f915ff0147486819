# buffer.c has public functions, so every build has it.
target_sources(isobit_core PRIVATE backends/cuda/buffer.c)

if(ISOBIT_WITH_CUDA)
  file(GLOB cuda_sources CONFIGURE_DEPENDS backends/cuda/*.c)
  target_sources(isobit_core PRIVATE ${cuda_sources})

  # With the headers that the kernels share with the references.
  file(GLOB kernel_texts CONFIGURE_DEPENDS backends/cuda/kernels/*)
  isobit_embed(isobit_core isobit_cuda_sources ${kernel_texts}
               maps/constants.h maps/formulas.h maps/functions.h numerics/vector/scalar.h
               quant/codebooks.c quant/codebooks.h quant/decode.h quant/decode_grid.c
               quant/decode_k.c quant/decode_simple.c quant/decode_table.c quant/decode_ternary.c
               quant/kinds.h
               numerics/half.h numerics/nan.h numerics/real.h numerics/unroll.h
               wave/scheme.h)
endif()

if(ISOBIT_WITH_CUBLAS)
  target_sources(isobit_core PRIVATE backends/cublas/gemm.c backends/cublas/set_up.c)
endif()
