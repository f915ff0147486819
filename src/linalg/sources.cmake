# A file's name says how often it is compiled:
#   api*.c       once
#   *kernels.c   for each type and instruction set, and in plain C as the reference
#   any other    for each type
# A name that starts with real_ or complex_ has those types alone.
file(GLOB_RECURSE linalg_sources CONFIGURE_DEPENDS linalg/*.c)
if(ISOBIT_WITH_SIMD)
  set(linalg_isas ${ISOBIT_FMA_ISAS})
endif()
foreach(source IN LISTS linalg_sources)
  get_filename_component(name ${source} NAME_WE)
  set(role composites)
  if(name MATCHES "^api")
    target_sources(isobit_core PRIVATE ${source})
    continue()
  elseif(name MATCHES "kernels$")
    set(role kernels)
  endif()
  if(NOT name MATCHES "^complex_")
    list(APPEND linalg_real_${role} ${source})
  endif()
  if(NOT name MATCHES "^real_")
    list(APPEND linalg_complex_${role} ${source})
  endif()
endforeach()

# GCC 12's vectorizer fuses the steps of complex products and rotations, whatever -ffp-contract says.
set(linalg_options -fno-tree-vectorize -fno-tree-slp-vectorize
                   -DISOBIT_WITH_SIMD=$<BOOL:${ISOBIT_WITH_SIMD}>)
set(linalg_real_types f32 f64)
set(linalg_complex_types c64 c128)
foreach(field real complex)
  isobit_add_variants(objects linalg TYPES ${linalg_${field}_types} OPTIONS ${linalg_options}
                      SOURCES ${linalg_${field}_composites})
  isobit_add_variants(objects linalg_kernels TYPES ${linalg_${field}_types} OPTIONS ${linalg_options}
                      ISAS ${linalg_isas} scalar SOURCES ${linalg_${field}_kernels})
endforeach()
