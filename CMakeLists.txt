cmake_minimum_required(VERSION 3.21)

file(STRINGS include/isobit/core.h version_line REGEX "define ISOBIT_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(isobit VERSION ${version} LANGUAGES C
        DESCRIPTION "Fast compute with the same bits on every machine")

option(ISOBIT_WITH_SIMD "Compile the simd backend's kernels" ON)
option(ISOBIT_WITH_BLAS "Compile the blas backend, which opens a system CBLAS at run time" ON)
option(ISOBIT_WITH_FUSED "Compile the fused backend, for groups of graph nodes" ON)
option(ISOBIT_WITH_STABLEHLO "Compile the stablehlo backend, which emits plans for XLA" ON)
option(ISOBIT_WITH_CUDA "Compile the cuda backend, which opens the driver and NVRTC at run time" ON)
option(ISOBIT_WITH_CUBLAS "Compile the cublas backend, which builds on the cuda one" ON)
option(ISOBIT_WITH_ACCELERATE "Compile the accelerate backend, which opens Apple's at run time" ON)
option(ISOBIT_WITH_METAL "Compile the metal backend, which opens Apple's at run time" ON)
option(ISOBIT_SHARED "Build the shared libraries" ON)
option(ISOBIT_TESTS "Build the tests, examples and benchmarks" OFF)
option(ISOBIT_BENCH "Build the benchmarks' loops, even without the tests" OFF)
option(ISOBIT_TWINS "With the tests, build the host twins of the GPU kernels (x86-64 Linux, C++)" ON)
option(ISOBIT_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/compiler.cmake)
include(cmake/embed.cmake)
set(ISOBIT_SCRIPTS isobit-scripts) # the folder that python/scripts becomes, beside the libraries

# `make` packages the library that it has built, so that the tests compile it only once.
set(ISOBIT_PREBUILT "" CACHE PATH "For the wheel: a build folder to take the library and command from")
if(NOT ISOBIT_PREBUILT)
  add_subdirectory(src)
endif()

if(SKBUILD)
  add_subdirectory(python)
elseif(PROJECT_IS_TOP_LEVEL)
  include(cmake/install.cmake)
endif()

if(ISOBIT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(ISOBIT_TESTS OR ISOBIT_BENCH)
  add_subdirectory(bench)
endif()
