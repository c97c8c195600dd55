# Finds what the libraries need, and names the package when something is missing.

# Defines the target PkgConfig::${target}, or stops with the Debian package to install.
function(sched_require target module package)
  string(CONCAT way_out "The libraries themselves do without it: pass -DSCHED_BUILD_SCHEDC=OFF "
                        "-DSCHED_BUILD_TESTS=OFF.")
  find_package(PkgConfig QUIET)
  if(NOT PKG_CONFIG_FOUND)
    message(FATAL_ERROR "pkg-config is missing (Debian and Ubuntu: pkg-config).\n${way_out}")
  endif()
  pkg_check_modules(${target} QUIET IMPORTED_TARGET ${module})
  if(NOT ${target}_FOUND)
    message(FATAL_ERROR "${module} is missing (Debian and Ubuntu: ${package}).\n${way_out}")
  endif()
endfunction()

find_package(Threads REQUIRED)

# Only Khronos's headers are used: the loader is opened at run time.
include(CheckCSourceCompiles)
set(CMAKE_REQUIRED_QUIET ON)
check_c_source_compiles("#include <spirv/unified1/spirv.h>
                         #include <vulkan/vulkan_core.h>
                         int main(void) { return VK_API_VERSION_1_3 == 0; }" SCHED_HAS_VULKAN)
unset(CMAKE_REQUIRED_QUIET)
if(NOT SCHED_HAS_VULKAN)
  unset(SCHED_HAS_VULKAN CACHE) # so that the next configure looks again
  message(STATUS "Without the headers of Vulkan 1.3 and SPIR-V, there will be no target vulkan "
                 "(Debian and Ubuntu: libvulkan-dev and spirv-headers)")
endif()

if(NOT SCHED_BUILD_COMPILER)
  return()
endif()

# LLVM's own version file accepts only an exact major.minor, so the version is checked here.
file(GLOB llvm_prefixes /usr/lib/llvm-19 /usr/lib/llvm-2[0-9])
find_package(LLVM CONFIG QUIET HINTS ${llvm_prefixes})
if(NOT LLVM_FOUND)
  set(obstacle "None was found.")
elseif(LLVM_VERSION_MAJOR LESS 19)
  set(obstacle "The one in ${LLVM_DIR} is ${LLVM_PACKAGE_VERSION}.")
elseif(NOT TARGET LLVM)
  set(obstacle "The one in ${LLVM_DIR} has no shared library, libLLVM.so.")
else()
  set(obstacle "")
endif()
if(obstacle)
  unset(LLVM_DIR CACHE)
  message(FATAL_ERROR "libsched needs LLVM 19 or later (Debian and Ubuntu: llvm-19-dev).\n"
                      "${obstacle} To use one elsewhere, pass -DLLVM_DIR=PREFIX/lib/cmake/llvm. "
                      "To build only the runtime, pass -DSCHED_BUILD_COMPILER=OFF.")
endif()
message(STATUS "Using LLVM ${LLVM_PACKAGE_VERSION}")

# Only the header is used.
find_path(XXHASH_INCLUDE_DIR xxhash.h)
if(NOT XXHASH_INCLUDE_DIR)
  message(FATAL_ERROR "xxHash is missing (Debian and Ubuntu: libxxhash-dev).")
endif()

find_path(FFI_HEADER_DIR ffi.h)
find_library(FFI_LIBRARY ffi)
if(NOT FFI_HEADER_DIR OR NOT FFI_LIBRARY)
  message(FATAL_ERROR "libffi is missing (Debian and Ubuntu: libffi-dev).")
endif()

find_path(JANSSON_INCLUDE_DIR jansson.h)
find_library(JANSSON_LIBRARY jansson)
if(NOT JANSSON_INCLUDE_DIR OR NOT JANSSON_LIBRARY)
  message(FATAL_ERROR "Jansson is missing (Debian and Ubuntu: libjansson-dev).")
endif()
