# What `cmake --install` installs, as two components: `runtime`, which is free of LLVM, and
# `compiler`, which needs `runtime`. Every path in the tree is relative, so the tree can be moved.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/sched)
set(generated ${PROJECT_BINARY_DIR}/package)

# Installs the targets, and the file that imports them.
function(sched_install_targets name component)
  install(TARGETS ${ARGN} EXPORT sched-${name}-targets COMPONENT ${component})
  install(EXPORT sched-${name}-targets NAMESPACE sched:: DESTINATION ${package_folder}
          COMPONENT ${component})
endfunction()

# Installs LIBRARY.pc. `dependencies` are the flags that its static form adds.
function(sched_install_pkg_config library component description dependencies)
  set(folder ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX BASE_DIRECTORY ${folder} OUTPUT_VARIABLE to_prefix)
  foreach(kind LIBDIR INCLUDEDIR)
    cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_${kind} BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX}
               OUTPUT_VARIABLE ${kind})
  endforeach()
  string(REPLACE _ - module ${library})
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/sched.pc.in ${generated}/${module}.pc @ONLY)
  install(FILES ${generated}/${module}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
          COMPONENT ${component})
endfunction()

install(DIRECTORY include/sched TYPE INCLUDE COMPONENT runtime)
sched_install_targets(runtime runtime sched_runtime sched_runtime_static)
set(system_flags "-pthread -lm -ldl")
sched_install_pkg_config(sched_runtime runtime "Runs kernels that schedc compiled ahead of time"
                         "${system_flags}")

if(SCHED_BUILD_COMPILER)
  # Users of the static library link the LLVM that we did, by its soname. So they need neither its
  # headers nor its CMake package, and cannot get another version by mistake.
  get_target_property(configurations LLVM IMPORTED_CONFIGURATIONS)
  list(GET configurations 0 configuration)
  get_target_property(llvm_soname LLVM IMPORTED_SONAME_${configuration})
  get_target_property(links sched_static INTERFACE_LINK_LIBRARIES)
  string(REPLACE "$<LINK_ONLY:LLVM>" "$<BUILD_INTERFACE:$<LINK_ONLY:LLVM>>" links "${links}")
  # Likewise Jansson, whose soname has been the same through version 2, and libffi from 3.4 on.
  set(jansson_flag -l:libjansson.so.4)
  set(ffi_flag -l:libffi.so.8)
  string(REPLACE "${FFI_LIBRARY}"
         "$<BUILD_INTERFACE:${FFI_LIBRARY}>;$<INSTALL_INTERFACE:${ffi_flag}>" links "${links}")
  string(REPLACE "${JANSSON_LIBRARY}"
         "$<BUILD_INTERFACE:${JANSSON_LIBRARY}>;$<INSTALL_INTERFACE:${jansson_flag}>" links "${links}")
  set_target_properties(sched_static PROPERTIES INTERFACE_LINK_LIBRARIES "${links}")

  # LLVM needs a run path only if it is outside the system's folders. Debian's is just a link there.
  file(REAL_PATH ${LLVM_LIBRARY_DIR}/${llvm_soname} llvm_library)
  cmake_path(GET llvm_library PARENT_PATH llvm_folder)
  if(NOT llvm_folder IN_LIST CMAKE_C_IMPLICIT_LINK_DIRECTORIES)
    set_property(TARGET sched sched_tune_worker APPEND PROPERTY INSTALL_RPATH ${llvm_folder})
  endif()

  sched_install_targets(compiler compiler sched sched_static)
  install(TARGETS sched_tune_worker DESTINATION ${CMAKE_INSTALL_LIBDIR}/libsched COMPONENT compiler)
  sched_install_pkg_config(sched compiler "${PROJECT_DESCRIPTION}"
                           "-L${llvm_folder} -l:${llvm_soname} ${jansson_flag} ${ffi_flag} ${system_flags}")
  install(FILES README.md TYPE DOC COMPONENT compiler)
  install(DIRECTORY docs TYPE DOC COMPONENT compiler)
endif()

if(SCHED_BUILD_SCHEDC)
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_BINDIR}
             OUTPUT_VARIABLE to_libraries)
  set_property(TARGET schedc APPEND PROPERTY INSTALL_RPATH $ORIGIN/${to_libraries})
  sched_install_targets(schedc compiler schedc)
endif()

configure_file(cmake/sched-config.cmake.in ${generated}/sched-config.cmake @ONLY)
write_basic_package_version_file(${generated}/sched-config-version.cmake
                                 COMPATIBILITY SameMajorVersion)
install(FILES ${generated}/sched-config.cmake ${generated}/sched-config-version.cmake
              cmake/HostSchedc.cmake cmake/SchedCompile.cmake
        DESTINATION ${package_folder} COMPONENT runtime)
