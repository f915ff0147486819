if(ISOBIT_WITH_ACCELERATE)
  target_sources(isobit_core PRIVATE backends/accelerate/library.c backends/accelerate/vforce.c)
endif()
