file(GLOB core_sources CONFIGURE_DEPENDS numerics/elements.c runtime/*.c backends/registry.c
     backends/*/manifest.c)
add_library(isobit_core OBJECT ${core_sources})
set(objects $<TARGET_OBJECTS:isobit_core>)
isobit_add_variants(objects numerics SOURCES numerics/transfer.c)

if(NOT ISOBIT_VECTOR_ISAS)
  set(ISOBIT_WITH_SIMD OFF)
endif()
if(NOT ISOBIT_WITH_CUDA)
  set(ISOBIT_WITH_CUBLAS OFF)
endif()
foreach(backend SIMD BLAS FUSED STABLEHLO CUDA CUBLAS ACCELERATE METAL)
  target_compile_definitions(isobit_core PRIVATE
                             ISOBIT_WITH_${backend}=$<BOOL:${ISOBIT_WITH_${backend}}>)
endforeach()

# A family adds to isobit_core and `objects`, and its part of the command to `tool_sources`.
file(GLOB tool_sources CONFIGURE_DEPENDS cli/*.c verify/*.c)
list(FILTER tool_sources EXCLUDE REGEX "cli/main.c$")
file(GLOB file_formats CONFIGURE_DEPENDS io/*.c)
list(FILTER file_formats EXCLUDE REGEX "io/(gguf[a-z_]*|signature).c$") # those are the library's
list(APPEND tool_sources ${file_formats})
# GCC's generic x86 tuning zeroes a call's structs with `rep stos`: a tenth of a tiny call's time.
if(avx2 IN_LIST ISOBIT_VECTOR_ISAS)
  file(GLOB_RECURSE linalg_entry_points CONFIGURE_DEPENDS linalg/api*.c)
  set_source_files_properties(runtime/dispatch.c dense/gemm.c ${linalg_entry_points}
                              PROPERTIES COMPILE_OPTIONS -mtune=skylake)
endif()

include(dense/sources.cmake)
include(linalg/sources.cmake)
include(quant/sources.cmake)
include(maps/sources.cmake)
include(rounded/sources.cmake)
include(window/sources.cmake)
include(attention/sources.cmake)
include(model/sources.cmake)
include(tensor/sources.cmake)
include(graph/sources.cmake)
include(topology/sources.cmake)
include(wave/sources.cmake)
include(backends/cuda/sources.cmake)
include(backends/accelerate/sources.cmake)
include(backends/metal/sources.cmake)

function(isobit_add_library target kind scope)
  add_library(${target} ${kind} ${objects})
  add_library(isobit::${target} ALIAS ${target})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME isobit LINKER_LANGUAGE C)
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                             $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(${target} ${scope} Threads::Threads m ${CMAKE_DL_LIBS})
endfunction()

set(ISOBIT_OBJECTS ${objects} PARENT_SCOPE)
isobit_add_library(isobit_static STATIC PUBLIC)

if(ISOBIT_SHARED)
  isobit_add_library(isobit SHARED PRIVATE)
  set(shared_targets isobit)
  # The ABI only grows, so the soname stays.
  set_target_properties(isobit PROPERTIES SOVERSION 0)
  if(NOT APPLE) # the pool's threads outlive a dlclose
    target_link_options(isobit PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic-functions)
  endif()
endif()

if(ISOBIT_SHARED AND CMAKE_SYSTEM_NAME STREQUAL Linux)
  include(dropin/sources.cmake)
  list(APPEND shared_targets isobit_blas)
  include(dropin/libm/sources.cmake)
  include(exec/sources.cmake)
endif()
if(ISOBIT_SHARED)
  include(torch/sources.cmake)
endif()
set(ISOBIT_SHARED_TARGETS ${shared_targets} PARENT_SCOPE)

# The command, in two parts so that tests can call its readers and link in a planted fault.
add_library(isobit_tools STATIC ${tool_sources} $<$<PLATFORM_ID:Linux>:exec/tally.c>)
target_link_libraries(isobit_tools PUBLIC isobit_static)
isobit_embed(isobit_tools pinned_digests verify/digests.txt)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(isobit_tools PRIVATE ISOBIT_BIN_TO_LIB="${bin_to_lib}"
    ISOBIT_SCRIPTS="${ISOBIT_SCRIPTS}"
    ISOBIT_COMPILER="${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}"
    ISOBIT_BUILD_TYPE="$<CONFIG>" ISOBIT_SYSTEM="${CMAKE_SYSTEM_NAME}")
add_executable(isobit_command cli/main.c)
target_link_libraries(isobit_command PRIVATE isobit_tools)
set_target_properties(isobit_command PROPERTIES OUTPUT_NAME isobit)
