# The stand-ins go in lib/stand_in, for LD_LIBRARY_PATH and ISOBIT_CUDA_PATH.
set(stand_in_folder ${PROJECT_BINARY_DIR}/lib/stand_in)

file(GLOB modules CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/backends/cuda/kernels/*.cu)
foreach(file IN LISTS modules)
  get_filename_component(module ${file} NAME_WE)
  configure_file(../twin/cuda_module.cpp.in twin_${module}.cpp @ONLY)
  list(APPEND twins ${CMAKE_CURRENT_BINARY_DIR}/twin_${module}.cpp)
endforeach()

file(GLOB driver_sources CONFIGURE_DEPENDS ../stand_in/cuda_*.c)
add_library(stand_in_cuda SHARED ${driver_sources} ${twins})
target_link_libraries(stand_in_cuda PRIVATE twin Threads::Threads m)
set_target_properties(stand_in_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1)

add_library(stand_in_nvrtc SHARED ../stand_in/nvrtc.c)
set_target_properties(stand_in_nvrtc PROPERTIES OUTPUT_NAME nvrtc SOVERSION 13)

add_library(stand_in_cublas SHARED ../stand_in/cublas.c ${PROJECT_SOURCE_DIR}/src/numerics/elements.c)
target_link_libraries(stand_in_cublas PRIVATE stand_in_cuda)
set_target_properties(stand_in_cublas PROPERTIES OUTPUT_NAME cublas SOVERSION 13)

set_target_properties(stand_in_cuda stand_in_nvrtc stand_in_cublas PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${stand_in_folder})

add_library(cuda_fixture STATIC cuda_fixture.c)
target_compile_definitions(cuda_fixture PRIVATE STAND_IN_FOLDER="${stand_in_folder}")
target_link_libraries(cuda_fixture PUBLIC test_support stand_in_cuda)
target_include_directories(cuda_fixture PUBLIC ../c)
add_dependencies(cuda_fixture stand_in_nvrtc stand_in_cublas)

file(GLOB cuda_tests CONFIGURE_DEPENDS test_*.c)
if(NOT ISOBIT_WITH_CUBLAS)
  list(FILTER cuda_tests EXCLUDE REGEX test_cublas)
endif()
foreach(source IN LISTS cuda_tests)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE cuda_fixture)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

add_executable(compile_module compile_module.c)
target_link_libraries(compile_module PRIVATE isobit_static)
