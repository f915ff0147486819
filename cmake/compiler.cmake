# The flags that the bits depend on, and sources compiled per instruction set and precision.

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
find_package(Threads REQUIRED)

if(CMAKE_C_BYTE_ORDER STREQUAL BIG_ENDIAN)
  message(FATAL_ERROR "isobit's files, quantized blocks and digests need a little-endian machine.")
endif()

# These follow CFLAGS on the command line, so a packager's -ffast-math cannot change a bit.
add_compile_options(-fno-fast-math -ffp-contract=off -fno-math-errno)
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wvla
                    $<$<COMPILE_LANGUAGE:C>:-Wmissing-prototypes>
                    $<$<BOOL:${ISOBIT_WERROR}>:-Werror>)
# In C a constant of an enum is an int, and serves as a number.
add_compile_options($<$<COMPILE_LANG_AND_ID:C,Clang,AppleClang>:-Wno-enum-float-conversion>)
# UNROLL is a hint, which Clang declines in a few kernels of linalg. No bit depends on it.
add_compile_options($<$<COMPILE_LANG_AND_ID:C,Clang,AppleClang>:-Wno-pass-failed>)
add_compile_definitions(_GNU_SOURCE _DARWIN_C_SOURCE
                        $<$<BOOL:${ISOBIT_IDLE_AVX512}>:ISOBIT_IDLE_AVX512>)
include_directories(${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)

# A Mac can build for the other processor, and then CMAKE_SYSTEM_PROCESSOR still names its own.
set(processor ${CMAKE_SYSTEM_PROCESSOR})
if(APPLE AND CMAKE_OSX_ARCHITECTURES MATCHES ";")
  message(FATAL_ERROR "Build one of ${CMAKE_OSX_ARCHITECTURES} at a time, and join them with lipo.")
elseif(APPLE AND CMAKE_OSX_ARCHITECTURES)
  set(processor ${CMAKE_OSX_ARCHITECTURES})
endif()

# Each set's flags also switch off the sets above it, whatever -march says.
if(processor MATCHES "^(x86_64|AMD64|amd64)$")
  set(ISOBIT_VECTOR_ISAS avx512 avx2 avx)
  set(ISOBIT_FLAGS_avx -mavx -mno-avx2 -mno-fma)
  set(ISOBIT_FLAGS_avx2 -mavx2 -mfma -mf16c -mno-avx512f -mtune=haswell)
  set(ISOBIT_FLAGS_avx512 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma -mf16c
                          -mtune=skylake-avx512)
  set(ISOBIT_BYTE_DOT_ISAS avx512_dot)
  set(ISOBIT_FLAGS_avx512_dot ${ISOBIT_FLAGS_avx512} -mavx512vnni)
  list(APPEND ISOBIT_FLAGS_avx512 -mno-avx512vnni)
elseif(processor MATCHES "^(aarch64|arm64)$")
  set(ISOBIT_VECTOR_ISAS neon)
  set(ISOBIT_BYTE_DOT_ISAS neon_dot)
  if(NOT APPLE) # there the baseline has it
    set(ISOBIT_FLAGS_neon_dot -march=armv8.2-a+dotprod)
  endif()
endif()

set(ISOBIT_FMA_ISAS ${ISOBIT_VECTOR_ISAS}) # those whose kernels can be identical
list(REMOVE_ITEM ISOBIT_FMA_ISAS avx)

# Compiles SOURCES for each of TYPES (default: f32 and f64) and ISAS (default: none), with the
# compiler's OPTIONS, and appends the objects to the list variable that `result` names.
function(isobit_add_variants result name)
  cmake_parse_arguments(ARG "" "" "TYPES;ISAS;OPTIONS;SOURCES" ${ARGN})
  if(NOT ARG_TYPES)
    set(ARG_TYPES f32 f64)
  endif()
  if(NOT ARG_ISAS)
    set(ARG_ISAS scalar)
  endif()
  foreach(isa IN LISTS ARG_ISAS)
    foreach(type IN LISTS ARG_TYPES)
      set(target isobit_${name}_${isa}_${type})
      add_library(${target} OBJECT ${ARG_SOURCES})
      target_compile_definitions(${target} PRIVATE ISOBIT_VECTOR=${isa} ISOBIT_SUFFIX=${type}
                                 ISOBIT_REAL_BITS=$<IF:$<IN_LIST:${type},f32$<SEMICOLON>c64>,32,64>
                                 ISOBIT_IS_COMPLEX=$<IN_LIST:${type},c64$<SEMICOLON>c128>
                                 ISOBIT_IS_SCALAR=$<STREQUAL:${isa},scalar>)
      string(REPLACE _dot "" plain ${isa})
      target_compile_definitions(${target} PRIVATE ISOBIT_WITHOUT_BYTE_DOT=${plain})
      if(${isa}_dot IN_LIST ISOBIT_BYTE_DOT_ISAS)
        target_compile_definitions(${target} PRIVATE ISOBIT_WITH_BYTE_DOT=${isa}_dot)
      endif()
      target_compile_options(${target} PRIVATE ${ISOBIT_FLAGS_${isa}} ${ARG_OPTIONS})
      if(ISOBIT_IDLE_AVX512 AND isa MATCHES avx512) # test builds that never run them
        target_compile_options(${target} PRIVATE -O0 -g0 -fno-sanitize=all)
      endif()
      list(APPEND ${result} $<TARGET_OBJECTS:${target}>)
    endforeach()
  endforeach()
  set(${result} ${${result}} PARENT_SCOPE)
endfunction()
