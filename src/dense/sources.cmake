target_sources(isobit_core PRIVATE
               dense/evident_exceptions.c dense/gemm.c dense/packed.c dense/view.c)
isobit_add_variants(objects reference SOURCES dense/gemm_reference.c)
isobit_add_variants(objects reference TYPES c64 c128 SOURCES dense/gemm_reference.c)

if(ISOBIT_WITH_SIMD)
  set(gemm backends/simd/gemm)
  target_sources(isobit_core PRIVATE ${gemm}/plan.c ${gemm}/run.c)
  set(any_type ${gemm}/variant.c ${gemm}/pack.c ${gemm}/tiled.c ${gemm}/stream.c)
  isobit_add_variants(objects gemm ISAS ${ISOBIT_VECTOR_ISAS}
                      SOURCES ${any_type} ${gemm}/emit.c ${gemm}/small.c ${gemm}/strip.c
                              ${gemm}/across.c ${gemm}/dot.c ${gemm}/runs.c ${gemm}/tall.c)
  isobit_add_variants(objects gemm ISAS ${ISOBIT_FMA_ISAS} TYPES c64 c128
                      SOURCES ${any_type} ${gemm}/complex_emit.c ${gemm}/complex_small.c
                              ${gemm}/complex_strip.c ${gemm}/complex_across.c
                              ${gemm}/complex_dot.c)
endif()

if(ISOBIT_WITH_BLAS OR ISOBIT_WITH_ACCELERATE)
  target_sources(isobit_core PRIVATE backends/blas/cblas_gemm.c backends/blas/cblas_open.c)
  isobit_add_variants(objects cblas SOURCES backends/blas/cblas_multiply.c)
endif()
if(ISOBIT_WITH_BLAS)
  target_sources(isobit_core PRIVATE backends/blas/gemm.c)
endif()
