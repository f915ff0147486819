target_sources(isobit_core PRIVATE
               topology/barcode.c topology/budget.c topology/input.c topology/pairs.c
               topology/range.c topology/rips.c topology/sort.c)
isobit_add_variants(objects topology_reference SOURCES topology/distance_reference.c
                    topology/pairs_reference.c topology/rips_reference.c)

if(ISOBIT_WITH_SIMD)
  set(sources collapse.c collapse_bits.c collapse_lists.c columns.c distances.c distinct.c edges.c
              graph.c merges.c reduce_narrow.c reduce_wide.c reduce_widest.c rips.c scalar.c
              team.c tree.c)
  list(TRANSFORM sources PREPEND backends/simd/topology/)
  target_sources(isobit_core PRIVATE ${sources})
  isobit_add_variants(objects topology_tile ISAS ${ISOBIT_FMA_ISAS}
                      SOURCES backends/simd/topology/tile.c)
  isobit_add_variants(objects topology_kernels ISAS scalar ${ISOBIT_FMA_ISAS}
                      SOURCES backends/simd/topology/kernels.c)
  isobit_add_variants(objects topology_scan BITS 32 ISAS ${ISOBIT_FMA_ISAS}
                      SOURCES backends/simd/topology/scan.c)
endif()
