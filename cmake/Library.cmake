# The libraries, each shared and static, and each exporting only sch_*:
#
#   sched::sched    sched::static          the compiler and the runtime
#   sched::runtime  sched::runtime_static  the runtime alone, free of LLVM
#
# A program may link both. The linker then takes all of the runtime's functions from one of them,
# and the compiler reaches the thread pool and the GPU only through those, so there is one of each.

function(sched_sources_in result)
  list(TRANSFORM ARGN REPLACE ".+" "${PROJECT_SOURCE_DIR}/\\0/*.c")
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${ARGN})
  set(${result} ${found} PARENT_SCOPE)
endfunction()

sched_sources_in(runtime_sources src/base src/values src/runtime backends/cuda/driver)
sched_sources_in(sources src/ir src/algo src/analysis src/schedule src/lower src/compile src/text
                 src/gradient src/auto src/tune src/inspect src/output backends/interp backends/llvm backends/cpu
                 backends/cuda/codegen)
if(SCHED_HAS_VULKAN)
  sched_sources_in(vulkan_runtime_sources backends/vulkan/driver backends/vulkan/spirv)
  sched_sources_in(vulkan_sources backends/vulkan/codegen)
  list(APPEND runtime_sources ${vulkan_runtime_sources})
  list(APPEND sources ${vulkan_sources})
  set_property(SOURCE src/compile/targets.c src/runtime/driver.c APPEND
               PROPERTY COMPILE_DEFINITIONS SCHED_HAS_VULKAN)
endif()

add_library(sched_runtime_objects OBJECT ${runtime_sources})
add_library(sched_objects OBJECT ${sources})
target_include_directories(sched_runtime_objects PUBLIC include src backends)
target_include_directories(sched_objects PUBLIC include src backends)
target_include_directories(sched_objects SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS} ${XXHASH_INCLUDE_DIR}
                                                        ${JANSSON_INCLUDE_DIR} ${FFI_HEADER_DIR})
set_property(SOURCE src/compile/compile.c src/runtime/kernel.c src/compile/object.c APPEND
             PROPERTY COMPILE_DEFINITIONS LIBRARY_VERSION="${PROJECT_VERSION}")

set(runtime_objects $<TARGET_OBJECTS:sched_runtime_objects>)
add_custom_command(
  OUTPUT build_identity.c
  COMMAND ${CMAKE_COMMAND} "-DOBJECTS=$<TARGET_OBJECTS:sched_objects>;${runtime_objects}"
          -DOUTPUT=build_identity.c -P ${CMAKE_CURRENT_LIST_DIR}/BuildIdentity.cmake
  DEPENDS sched_objects sched_runtime_objects $<TARGET_OBJECTS:sched_objects> ${runtime_objects}
          ${CMAKE_CURRENT_LIST_DIR}/BuildIdentity.cmake
  VERBATIM)
add_library(sched_identity OBJECT ${PROJECT_BINARY_DIR}/build_identity.c)
set_target_properties(sched_objects sched_runtime_objects sched_identity
                      PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)

# Makes the targets NAME and NAME_static, which are exported as sched::SHARED and sched::STATIC.
function(sched_add_libraries name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "SHARED;STATIC" "PARTS;LINKS;OBJCOPY")
  set(objects)
  foreach(part ${arg_PARTS})
    list(APPEND objects $<TARGET_OBJECTS:${part}>)
  endforeach()
  add_library(${name} SHARED ${objects})
  set_target_properties(${name} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
                                           EXPORT_NAME ${arg_SHARED})
  target_link_options(${name} PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)

  # An archive of plain objects would hand every internal name to the user's linker, so they are
  # merged into one object in which only the public symbols stay global.
  add_custom_command(
    OUTPUT ${name}_merged.o
    COMMAND ${CMAKE_LINKER} -r -o ${name}_merged.o ${objects}
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${arg_OBJCOPY} ${name}_merged.o
    DEPENDS ${arg_PARTS} ${objects}
    COMMAND_EXPAND_LISTS VERBATIM)
  add_library(${name}_static STATIC ${PROJECT_BINARY_DIR}/${name}_merged.o)
  set_target_properties(${name}_static PROPERTIES OUTPUT_NAME ${name} LINKER_LANGUAGE C
                                                  EXPORT_NAME ${arg_STATIC})

  foreach(library ${name} ${name}_static)
    target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                 $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
    target_link_libraries(${library} PRIVATE ${arg_LINKS})
  endforeach()
  add_library(sched::${arg_SHARED} ALIAS ${name})
  add_library(sched::${arg_STATIC} ALIAS ${name}_static)
endfunction()

include(GNUInstallDirs)
set(runtime_libraries Threads::Threads m ${CMAKE_DL_LIBS})
sched_add_libraries(sched_runtime SHARED runtime STATIC runtime_static PARTS sched_runtime_objects
                    LINKS ${runtime_libraries})
# The archive's symbols are weak, so that they do not clash with those of libsched_runtime.a.
sched_add_libraries(sched SHARED sched STATIC static
                    PARTS sched_objects sched_runtime_objects sched_identity
                    LINKS LLVM ${JANSSON_LIBRARY} ${FFI_LIBRARY} ${runtime_libraries}
                    OBJCOPY --wildcard --weaken-symbol=sch_*)

# For tests and the tuner's worker, which also reach the internals.
add_library(sched_internal STATIC EXCLUDE_FROM_ALL $<TARGET_OBJECTS:sched_objects> ${runtime_objects}
                                                   $<TARGET_OBJECTS:sched_identity>)
target_include_directories(sched_internal PUBLIC include src backends)
target_link_libraries(sched_internal PUBLIC LLVM ${JANSSON_LIBRARY} ${FFI_LIBRARY} ${runtime_libraries})

# The program in which the tuner runs its trials. The library looks for it beside itself, and a
# static one where it will be installed, or else where it is built.
add_executable(sched_tune_worker src/tune_worker/main.c src/tune_worker/unit_clock.c)
target_link_libraries(sched_tune_worker PRIVATE sched_internal)
set(built_libraries ${CMAKE_CURRENT_BINARY_DIR})
if(CMAKE_LIBRARY_OUTPUT_DIRECTORY)
  set(built_libraries ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
endif()
set_target_properties(sched_tune_worker PROPERTIES OUTPUT_NAME tune-worker
                                                   RUNTIME_OUTPUT_DIRECTORY ${built_libraries}/libsched)
if(NOT SCHED_BUILD_WHEEL) # in which the worker depends on the library
  add_dependencies(sched sched_tune_worker)
endif()
add_dependencies(sched_static sched_tune_worker)
set_property(SOURCE src/tune/process.c PROPERTY COMPILE_DEFINITIONS WORKER_FILE="libsched/tune-worker"
             WORKER_FOLDER="$<IF:$<BOOL:${SCHED_INSTALL}>,${CMAKE_INSTALL_FULL_LIBDIR},${built_libraries}>")
