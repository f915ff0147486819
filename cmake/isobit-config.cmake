# Defines isobit::isobit (shared) and isobit::isobit_static.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/isobit-targets.cmake)
