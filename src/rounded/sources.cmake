target_sources(isobit_core PRIVATE rounded/api.c rounded/run.c)

# The functions of one number, which libisobit_libm links too. Their lanes hold doubles for every
# type. GCC 12's vectorizer fuses the steps of complex products, whatever -ffp-contract says.
set(rounded_options -fno-tree-vectorize -fno-tree-slp-vectorize)
file(GLOB rounded_sources CONFIGURE_DEPENDS rounded/complex.c rounded/slow/*.c rounded/tables/*.c)
set(rounded_objects "")
isobit_add_variants(rounded_objects rounded TYPES f64 OPTIONS ${rounded_options}
                    SOURCES ${rounded_sources} rounded/scalars.c rounded/settle.c rounded/special.c)

isobit_add_variants(objects rounded_blocks TYPES f64 OPTIONS ${rounded_options}
                    SOURCES rounded/complex_blocks.c)

set(rounded_isa scalar) # of the fastest ones
if(ISOBIT_WITH_SIMD AND avx2 IN_LIST ISOBIT_FMA_ISAS)
  set(rounded_isa avx2)
  isobit_add_variants(rounded_objects rounded TYPES f64 ISAS avx2 OPTIONS ${rounded_options}
                      SOURCES rounded/scalars.c)
endif()
if(ISOBIT_WITH_SIMD)
  if(CMAKE_C_COMPILER_ID STREQUAL GNU) # on x86, GCC interleaves independent vectors only if asked
    list(APPEND rounded_options -fschedule-insns -fsched-pressure)
  endif()
  isobit_add_variants(objects rounded_kernels TYPES f64 ISAS ${ISOBIT_FMA_ISAS}
                      OPTIONS ${rounded_options} SOURCES backends/simd/rounded/kernels.c)
endif()
list(APPEND objects ${rounded_objects})
