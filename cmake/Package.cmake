# Has `cpack` make a Debian package of all that this build installs.

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "scheduling language embedded in C")
if(SCHED_BUILD_COMPILER)
  set(CPACK_PACKAGE_NAME libsched)
  set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
      "Compiles an algorithm and a separate schedule of tiles, vectors and threads
to code for CPUs and GPUs.")
  # It has all the files of the smaller package.
  set(CPACK_DEBIAN_PACKAGE_PROVIDES "libsched-runtime (= ${PROJECT_VERSION})")
  set(CPACK_DEBIAN_PACKAGE_CONFLICTS libsched-runtime)
  set(CPACK_DEBIAN_PACKAGE_REPLACES libsched-runtime)
else()
  set(CPACK_PACKAGE_NAME libsched-runtime)
  set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
      "The runtime alone, for kernels that were compiled ahead of time.")
endif()

set(CPACK_PACKAGE_CONTACT "libsched maintainers" CACHE STRING "The Debian package's maintainer")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libc6-dev, gcc | c-compiler")
# dpkg-shlibdeps finds the dependencies from what was linked, such as this LLVM. The shlibs file
# lets it do the same for packages that link libsched.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")

# Debian's tools know only the build machine's libraries. The runtime needs no more than libc.
if(CMAKE_CROSSCOMPILING AND NOT SCHED_BUILD_COMPILER)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS OFF)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS libc6)
  string(REPLACE aarch64 arm64 architecture ${CMAKE_SYSTEM_PROCESSOR})
  string(REPLACE x86_64 amd64 CPACK_DEBIAN_PACKAGE_ARCHITECTURE ${architecture})
endif()

include(CPack)
