target_sources(isobit_core PRIVATE
               topology/barcode.c topology/births.c topology/budget.c topology/input.c
               topology/pairs.c topology/range.c topology/rips.c topology/selection.c
               topology/sort.c topology/cubical/api.c topology/matching/api.c
               topology/matching/bottleneck.c topology/matching/cells.c topology/matching/pairs.c
               topology/matching/transport.c topology/matching/wasserstein.c)
isobit_add_variants(objects topology_reference SOURCES topology/distance_reference.c
                    topology/pairs_reference.c topology/rips_reference.c
                    topology/selection_reference.c topology/cubical/reference.c
                    topology/matching/reference.c)

if(ISOBIT_WITH_SIMD)
  set(sources collapse.c collapse_bits.c collapse_lists.c columns.c cone.c distances.c distinct.c
              edges.c graph.c merges.c reduce_narrow.c reduce_wide.c reduce_widest.c rips.c tree.c
              greedy.c nearest.c cubical/image.c cubical/loops.c)
  set(folder backends/simd/topology)
  list(TRANSFORM sources PREPEND ${folder}/)
  target_sources(isobit_core PRIVATE ${sources})
  isobit_add_variants(objects topology_kernels ISAS scalar ${ISOBIT_FMA_ISAS}
                      SOURCES ${folder}/kernels.c ${folder}/cubical/gradient.c)
  isobit_add_variants(objects topology_bars TYPES f64 ISAS scalar ${ISOBIT_FMA_ISAS}
                      SOURCES ${folder}/bar_tree.c)
  isobit_add_variants(objects topology_tile ISAS ${ISOBIT_FMA_ISAS} SOURCES ${folder}/tile.c
                      ${folder}/points.c)
  isobit_add_variants(objects topology_tile
                      SOURCES ${folder}/distance_tile_scalar.c ${folder}/panels.c)
  isobit_add_variants(objects topology_scan TYPES f32 ISAS ${ISOBIT_FMA_ISAS}
                      SOURCES ${folder}/scan.c)
  isobit_add_variants(objects topology_scan TYPES f32 SOURCES ${folder}/rank_scan_scalar.c)
endif()
