file(GLOB graph_sources CONFIGURE_DEPENDS graph/*.c)
list(FILTER graph_sources EXCLUDE REGEX "/(arithmetic|movement|reference|strong_zeros).c$")
target_sources(isobit_core PRIVATE ${graph_sources})
isobit_add_variants(objects graph SOURCES graph/arithmetic.c graph/movement.c graph/reference.c
                    graph/strong_zeros.c)

if(ISOBIT_WITH_FUSED)
  target_sources(isobit_core PRIVATE backends/fused/elect.c backends/fused/layer_parts.c
                                     backends/fused/run.c)
  isobit_add_variants(objects fused ISAS scalar SOURCES backends/fused/chain.c)
  if(ISOBIT_WITH_SIMD)
    isobit_add_variants(objects fused ISAS ${ISOBIT_FMA_ISAS} SOURCES backends/fused/chain.c)
  endif()
endif()

if(ISOBIT_WITH_STABLEHLO)
  target_sources(isobit_core PRIVATE backends/stablehlo/module.c backends/stablehlo/nodes.c
                 backends/stablehlo/ops.c)
endif()
