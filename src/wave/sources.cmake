target_sources(isobit_core PRIVATE
               wave/born.c wave/derive.c wave/forward.c wave/gradient.c wave/grid.c wave/hessian.c
               wave/mirrors.c wave/model.c wave/problem.c wave/resident.c wave/ricker.c wave/rows.c
               wave/scan.c wave/schedule.c wave/shot.c wave/state.c wave/storage.c wave/terms.c
               wave/wave.c)
isobit_add_variants(objects wave_reference SOURCES wave/reference.c wave/values.c)

if(ISOBIT_WITH_SIMD)
  set(wave backends/simd/wave)
  target_sources(isobit_core PRIVATE ${wave}/plan.c ${wave}/tiles.c)
  isobit_add_variants(objects wave ISAS ${ISOBIT_FMA_ISAS} SOURCES ${wave}/curl.c
                      ${wave}/epilogue.c ${wave}/magnetic.c)
endif()
