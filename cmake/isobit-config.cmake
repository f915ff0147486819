# Defines isobit::isobit (shared), isobit::isobit_static and, on Linux, isobit::isobit_blas and
# isobit::isobit_libm.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/isobit-targets.cmake)
