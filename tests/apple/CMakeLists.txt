# The library on stand-ins for Apple's: the linker puts them in the place of what it would open.
add_library(apple_stand_ins OBJECT loader.c accelerate.c runtime.cpp metal.cpp twin.cpp)
set_target_properties(apple_stand_ins PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF)
target_include_directories(apple_stand_ins PRIVATE shader)
target_compile_definitions(apple_stand_ins PRIVATE
    ISOBIT_METAL_KERNELS="${PROJECT_SOURCE_DIR}/src/backends/metal/kernels")
set_source_files_properties(runtime.cpp metal.cpp PROPERTIES COMPILE_OPTIONS -O0) # quick to compile
set_source_files_properties(twin.cpp PROPERTIES COMPILE_OPTIONS "-Wno-attributes;-Wno-unknown-pragmas")
target_link_libraries(apple_stand_ins PUBLIC twin)
target_link_options(apple_stand_ins INTERFACE
    LINKER:--wrap=isobit_probe_machine,--wrap=isobit_open_library,--wrap=isobit_find_symbol
    LINKER:--wrap=uname)

add_executable(test_apple test_apple.c)
target_link_libraries(test_apple PRIVATE apple_stand_ins test_support)
target_link_options(test_apple PRIVATE LINKER:--wrap=isobit_metal_run_job)
add_test(NAME test_apple COMMAND test_apple)

add_executable(isobit_on_stand_ins ${PROJECT_SOURCE_DIR}/src/cli/main.c)
target_link_libraries(isobit_on_stand_ins PRIVATE apple_stand_ins isobit_tools)
