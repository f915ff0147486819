# The scheduler of the host twins. What links it compiles kernel text as C++, with loops left rolled
# and with the freedoms that GPU code takes: any type may view memory, and indices mix their signs.
add_library(twin STATIC block.c fiber.c)
set(kernel_flags -O1 -DISOBIT_KEEP_LOOPS -fno-strict-aliasing -fno-exceptions -fno-rtti
                 -Wno-conversion -Wno-sign-compare -Wno-unused-function)
target_compile_options(twin INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:${kernel_flags}>")

add_executable(test_twin test_twin.c)
target_link_libraries(test_twin PRIVATE twin test_support)
add_test(NAME test_twin COMMAND test_twin)
