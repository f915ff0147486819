if(ISOBIT_WITH_METAL)
  set(metal backends/metal)
  target_sources(isobit_core PRIVATE ${metal}/objc.c ${metal}/device.c ${metal}/job.c
                 ${metal}/gemm.c ${metal}/map.c ${metal}/set_up.c ${metal}/nax.c
                 ${metal}/nax_decision.c)
  set(prelude maps/formulas.h ${metal}/kernels/arguments.h ${metal}/kernels/prelude.metal)
  isobit_embed(isobit_core isobit_metal_files
               ${prelude} ${metal}/kernels/gemm.metal ${metal}/kernels/maps.metal)
  isobit_embed(isobit_core isobit_nax_files ${prelude} ${metal}/kernels/nax.metal)
endif()
