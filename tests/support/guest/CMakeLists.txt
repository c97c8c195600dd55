# Builds the AArch64 program that runs kernels under qemu-user, and tells test_support where it is.
# If a tool is missing, the tests that need it are skipped.

# Never built: it gives the linter this file's include paths.
add_library(aarch64_guest_source OBJECT EXCLUDE_FROM_ALL main.c)
target_link_libraries(aarch64_guest_source PRIVATE test_support)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  return()
endif()

find_program(SCHED_QEMU_AARCH64 NAMES qemu-aarch64 qemu-aarch64-static)
find_program(SCHED_CROSS_CLANG NAMES clang-${LLVM_VERSION_MAJOR} clang)
find_program(SCHED_CROSS_LLD NAMES ld.lld-${LLVM_VERSION_MAJOR} ld.lld)
find_path(SCHED_AARCH64_LIBC lib/crt1.o PATHS /usr/aarch64-linux-gnu NO_DEFAULT_PATH)
if(NOT (SCHED_QEMU_AARCH64 AND SCHED_CROSS_CLANG AND SCHED_CROSS_LLD AND SCHED_AARCH64_LIBC
        AND AArch64 IN_LIST LLVM_TARGETS_TO_BUILD))
  message(STATUS "The tests that run AArch64 code will be skipped")
  return()
endif()

file(GLOB files CONFIGURE_DEPENDS *.[ch] ../fences.[ch] ${PROJECT_SOURCE_DIR}/src/runtime/*.[ch]
     ${PROJECT_SOURCE_DIR}/backends/cuda/driver/*.[ch] ${PROJECT_SOURCE_DIR}/include/sched/runtime.h)
set(sources ${files})
list(FILTER sources INCLUDE REGEX "\\.c$")
# Calls and their entry checks stay on the host.
list(FILTER sources EXCLUDE REGEX
     "/(call|description|device_arguments|entry_checks|kernel|object_run|prepare|query|run)\\.c$")

# The start files and libraries are named, so that no cross GCC is needed.
set(libc ${SCHED_AARCH64_LIBC}/lib)
set(guest ${PROJECT_BINARY_DIR}/tests/aarch64_guest)
add_custom_command(
  OUTPUT ${guest}
  COMMAND ${SCHED_CROSS_CLANG} --target=aarch64-linux-gnu -std=c11 -D_GNU_SOURCE -O1 -Wall -Wextra
          $<$<BOOL:${SCHED_WERROR}>:-Werror> -mno-outline-atomics -nostdlibinc
          -isystem ${SCHED_AARCH64_LIBC}/include -I${PROJECT_SOURCE_DIR}/include
          -I${PROJECT_SOURCE_DIR}/src -I${PROJECT_SOURCE_DIR}/backends
          -I${PROJECT_SOURCE_DIR}/tests ${sources}
          --ld-path=${SCHED_CROSS_LLD} -nostdlib -no-pie -rdynamic
          ${libc}/crt1.o ${libc}/libc.so.6 ${libc}/libc_nonshared.a ${libc}/ld-linux-aarch64.so.1
          -o ${guest}
  DEPENDS ${files}
  COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(aarch64_guest DEPENDS ${guest})
add_dependencies(test_support aarch64_guest)

set_property(
  SOURCE ../emulator.c TARGET_DIRECTORY test_support PROPERTY COMPILE_DEFINITIONS
  GUEST_PROGRAM="${guest}" GUEST_ROOT="${SCHED_AARCH64_LIBC}" GUEST_LINKER="${SCHED_CROSS_LLD}"
  GUEST_EMULATOR="${SCHED_QEMU_AARCH64}")
