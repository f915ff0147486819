# The wheel: the extensions, with the libraries and the command inside the package.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)

add_library(_calls MODULE isobit/_calls.c)
add_library(_dlpack MODULE isobit/cuda/_dlpack.c)
target_link_libraries(_calls PRIVATE Python::Module Python::NumPy)
target_link_libraries(_dlpack PRIVATE Python::Module)
set_target_properties(_calls _dlpack PROPERTIES PREFIX "" SUFFIX ".abi3.so")
if(CMAKE_SYSTEM_NAME STREQUAL Linux) # it calls nothing in libc, but auditwheel must see which it is for
  target_link_options(_calls PRIVATE LINKER:--no-as-needed)
endif()

install(TARGETS _calls LIBRARY DESTINATION isobit)
install(TARGETS _dlpack LIBRARY DESTINATION isobit/cuda)
if(ISOBIT_PREBUILT)
  file(GLOB libraries ${ISOBIT_PREBUILT}/lib/libisobit*.so.0 ${ISOBIT_PREBUILT}/lib/libisobit.0.dylib)
  install(PROGRAMS ${libraries} DESTINATION isobit/lib)
  install(PROGRAMS ${ISOBIT_PREBUILT}/bin/isobit DESTINATION isobit/bin)
  return()
endif()
install(TARGETS ${ISOBIT_SHARED_TARGETS} LIBRARY DESTINATION isobit/lib NAMELINK_SKIP)
install(TARGETS isobit_command RUNTIME DESTINATION isobit/bin)
