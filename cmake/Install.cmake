# `cmake --install`. Every path inside the installed tree is relative, so the tree can be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

target_include_directories(reprise INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
if(SKBUILD)
  # A wheel has no symbolic links, so it holds the library under its soname alone.
  set_property(TARGET reprise PROPERTY VERSION)
  set(links NAMELINK_SKIP)
endif()
install(TARGETS reprise EXPORT reprise LIBRARY ${links})
install(TARGETS reprise_llvm LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
# What scripts/wheel/set-up has prepared for a manylinux wheel.
if(REPRISE_BUNDLE)
  set_property(TARGET reprise_llvm PROPERTY INSTALL_RPATH "$ORIGIN")
  install(DIRECTORY ${REPRISE_BUNDLE}/lib/ TYPE LIB USE_SOURCE_PERMISSIONS)
  install(DIRECTORY ${REPRISE_BUNDLE}/licenses/ DESTINATION ${SKBUILD_METADATA_DIR}/licenses/bundled)
endif()
# The kernel prelude is built into the library.
install(DIRECTORY include/reprise TYPE INCLUDE PATTERN kernel EXCLUDE)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_property(TARGET reprise_tool PROPERTY INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
install(TARGETS reprise_tool)

set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/reprise)
install(EXPORT reprise NAMESPACE reprise:: FILE reprise-config.cmake DESTINATION ${config_dir})
write_basic_package_version_file(reprise-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/reprise-config-version.cmake DESTINATION ${config_dir})

if(NOT SKBUILD)
  file(RELATIVE_PATH pc_to_include
    ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(cmake/reprise.pc.in reprise.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/reprise.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
  install(FILES LICENSE TYPE DOC)
endif()
