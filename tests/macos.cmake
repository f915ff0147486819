# For the cross-build: CMake learns of rpaths only from a Mac's sw_vers. Without this, a library's
# install name would be its path in the build.
set(CMAKE_SHARED_LIBRARY_RUNTIME_C_FLAG -Wl,-rpath,)
