# Each tests/c/test_NAME.c is a program and a CTest test. They use no framework, so that they link
# statically for any target and run under the emulators with nothing else installed.
file(GLOB fixtures CONFIGURE_DEPENDS c/*_fixture.c)
add_library(test_support STATIC c/check.c ${fixtures})
target_link_libraries(test_support PUBLIC isobit_tools)

file(GLOB test_sources CONFIGURE_DEPENDS c/test_*.c)
if(APPLE) # these replace functions through the GNU linker's --wrap
  list(FILTER test_sources EXCLUDE REGEX "test_failures|progress.c$")
endif()
if(NOT ISOBIT_WITH_SIMD OR NOT ISOBIT_VECTOR_ISAS)
  list(FILTER test_sources EXCLUDE REGEX "test_plan|test_failures")
endif()
if(NOT ISOBIT_WITH_METAL)
  list(FILTER test_sources EXCLUDE REGEX test_nax)
endif()

foreach(source IN LISTS test_sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  if(NOT name STREQUAL test_huge) # make test-long runs it
    add_test(NAME ${name} COMMAND ${name})
  endif()
endforeach()

add_test(NAME verify COMMAND isobit_command verify)

file(GLOB examples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/*.c)
foreach(source IN LISTS examples)
  get_filename_component(name ${source} NAME_WE)
  add_executable(example_${name} ${source})
  target_link_libraries(example_${name} PRIVATE isobit_static)
  add_test(NAME example_${name} COMMAND example_${name})
endforeach()

if(TARGET test_progress)
  foreach(name test_engine_progress test_progress test_wave_progress)
    target_sources(${name} PRIVATE c/fake_clock.c)
    target_link_options(${name} PRIVATE LINKER:--wrap=isobit_now)
  endforeach()
endif()

if(TARGET test_failures)
  target_link_options(test_failures PRIVATE
                      LINKER:--wrap=posix_memalign,--wrap=malloc,--wrap=calloc,--wrap=pthread_create)

  add_executable(isobit_with_fault ${PROJECT_SOURCE_DIR}/src/cli/main.c c/planted_fault.c)
  target_link_libraries(isobit_with_fault PRIVATE isobit_tools)
  target_link_options(isobit_with_fault PRIVATE LINKER:--wrap=run_case,--wrap=find_pinned_digest)
endif()

# test_fuzz.py links this with libFuzzer; here it only meets the warnings and the linter.
add_library(fuzz_readers OBJECT fuzz/fuzz_readers.c)

# GPU kernels run on host twins, behind stand-ins for the vendors' libraries.
include(CheckLanguage)
if(ISOBIT_TWINS AND CMAKE_SYSTEM_NAME STREQUAL Linux AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  check_language(CXX)
  if(CMAKE_CXX_COMPILER)
    enable_language(CXX)
    set(CMAKE_CXX_STANDARD 17)
    set(CMAKE_CXX_EXTENSIONS OFF)
    set(CMAKE_CXX_VISIBILITY_PRESET hidden)
    include_directories(.)
    add_subdirectory(twin)
  endif()
endif()
if(TARGET twin AND ISOBIT_WITH_CUDA)
  add_subdirectory(cuda)
endif()
if(TARGET twin AND ISOBIT_WITH_ACCELERATE AND ISOBIT_WITH_METAL)
  add_subdirectory(apple)
endif()
if(TARGET isobit_libm)
  add_subdirectory(rounded)
endif()
