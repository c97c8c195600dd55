cmake_minimum_required(VERSION 3.22)
project(sched VERSION 0.1.0 DESCRIPTION "A scheduling language embedded in C" LANGUAGES C)

# As part of another project, only the libraries are built. docs/install.md describes these.
include(CMakeDependentOption)
option(SCHED_BUILD_COMPILER "Build libsched, and not only its runtime; needs LLVM" ON)
cmake_dependent_option(SCHED_BUILD_SCHEDC "Build schedc" ${PROJECT_IS_TOP_LEVEL}
                       SCHED_BUILD_COMPILER OFF)
cmake_dependent_option(SCHED_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL}
                       SCHED_BUILD_SCHEDC OFF)
cmake_dependent_option(SCHED_BUILD_PYTHON "Build the Python package" ON
                       "SCHED_BUILD_SCHEDC;PROJECT_IS_TOP_LEVEL" OFF)
cmake_dependent_option(SCHED_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL}
                       SCHED_BUILD_COMPILER OFF)
option(SCHED_INSTALL "Have rules for installing" ${PROJECT_IS_TOP_LEVEL})
option(SCHED_WERROR "Treat warnings as errors" OFF)
set(SCHED_SANITIZE "" CACHE STRING "A list for -fsanitize=, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
add_compile_definitions(_GNU_SOURCE)
# The interpreter and the constant folder must round after every operation.
add_compile_options(-ffp-contract=off -Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wvla)
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
  # After a longjmp, our functions only return a constant or a value that they never changed.
  add_compile_options(-Wno-clobbered)
endif()
if(SCHED_WERROR)
  add_compile_options(-Werror)
endif()
if(SCHED_SANITIZE)
  add_compile_options(-fsanitize=${SCHED_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${SCHED_SANITIZE})
  if(CMAKE_C_COMPILER_ID MATCHES Clang)
    # This check reads the bytes before a function, and JIT code starts a page.
    add_compile_options(-fno-sanitize=function)
  endif()
endif()

include(cmake/Dependencies.cmake)
include(cmake/Library.cmake)
if(NOT SCHED_BUILD_COMPILER)
  set_target_properties(sched sched_static sched_objects sched_identity sched_tune_worker
                        PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

if(SCHED_BUILD_SCHEDC)
  add_subdirectory(src/output)
  add_subdirectory(src/files)
  add_subdirectory(src/cli)
  add_executable(sched::schedc ALIAS schedc)
else()
  include(cmake/HostSchedc.cmake)
endif()
include(cmake/SchedCompile.cmake)

# Python cannot load a sanitized library.
if(SCHED_BUILD_PYTHON AND NOT SCHED_SANITIZE)
  find_package(Python3 3.11 QUIET COMPONENTS Interpreter Development.Module)
  if(Python3_FOUND)
    add_subdirectory(src/python)
  else()
    message(STATUS "Without Python 3.11 and its headers, the Python package will not be built")
  endif()
endif()

if(SCHED_INSTALL)
  include(cmake/Install.cmake)
  if(PROJECT_IS_TOP_LEVEL)
    include(cmake/Package.cmake)
  endif()
endif()

if(SCHED_BUILD_TESTS)
  enable_testing()
endif()
if(SCHED_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(SCHED_BUILD_TESTS)
  add_subdirectory(tests)
endif()
