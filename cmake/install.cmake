# A system install: headers, libraries, the command, and files for find_package and pkg-config.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/isobit)
install(DIRECTORY include/isobit TYPE INCLUDE)
install(TARGETS isobit_static ${ISOBIT_SHARED_TARGETS} EXPORT isobit)
install(TARGETS isobit_command)
if(isobit_hook IN_LIST ISOBIT_SHARED_TARGETS)
  install(DIRECTORY python/scripts/ DESTINATION ${CMAKE_INSTALL_LIBDIR}/${ISOBIT_SCRIPTS}
          PATTERN __pycache__ EXCLUDE)
endif()
install(FILES LICENSE NOTICE TYPE DOC)
install(EXPORT isobit NAMESPACE isobit:: FILE isobit-targets.cmake DESTINATION ${package_dir})

# A program written against one release works with every later one.
write_basic_package_version_file(isobit-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/isobit-config.cmake ${PROJECT_BINARY_DIR}/isobit-config-version.cmake
        DESTINATION ${package_dir})

# Relative to the .pc file, so that the install can move.
set(pc_dir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
file(RELATIVE_PATH pc_to_include ${pc_dir} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
if(APPLE) # the install name is @rpath/libisobit.0.dylib, which no default folder resolves
  set(pc_rpath " -Wl,-rpath,\${libdir}")
endif()
configure_file(cmake/isobit.pc.in isobit.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/isobit.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
