# Compiles pipelines ahead of time as part of a build. docs/deploy.md is the guide.
#
#   sched_compile(NAME ALGORITHM file.algo [SCHEDULE file.sched] [AUTO] [FUNCTION name]
#                 [TARGETS target...] [MATH mode] [SET name=value...] [SHAPE name=value...]
#                 [STATIC_RUNTIME])
#
# Makes the static library NAME. What links it gets the header NAME.h and the runtime.

include_guard(GLOBAL)

# A build should not depend on the CPU that does it, so the default is never `host`. AUTO
# schedules for the first.
function(sched_default_targets_ result)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
    set(${result} aarch64 aarch64+dotprod PARENT_SCOPE)
  elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$")
    set(${result} x86-64-v3 x86-64-v4 x86-64 PARENT_SCOPE)
  else()
    message(FATAL_ERROR "libsched has no target for the processor '${CMAKE_SYSTEM_PROCESSOR}'.")
  endif()
endfunction()

function(sched_compile name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "AUTO;STATIC_RUNTIME" "ALGORITHM;SCHEDULE;FUNCTION;MATH"
                        "TARGETS;SET;SHAPE")
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "sched_compile(${name}) does not take '${arg_UNPARSED_ARGUMENTS}'.")
  elseif(DEFINED arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "sched_compile(${name}): ${arg_KEYWORDS_MISSING_VALUES} needs a value.")
  elseif(NOT DEFINED arg_ALGORITHM)
    message(FATAL_ERROR "sched_compile(${name}) needs ALGORITHM.")
  elseif(NOT TARGET sched::schedc)
    message(FATAL_ERROR "sched_compile(${name}) needs a schedc that runs on this machine. Put one on "
                        "the PATH, pass -DSCHED_SCHEDC=FILE, or turn SCHED_BUILD_SCHEDC on.")
  endif()

  set(files)
  foreach(file ${arg_ALGORITHM} ${arg_SCHEDULE})
    get_filename_component(file "${file}" ABSOLUTE)
    list(APPEND files "${file}")
  endforeach()

  if(NOT arg_TARGETS OR arg_TARGETS MATCHES "^(cuda|vulkan)$")
    sched_default_targets_(levels)
    list(APPEND arg_TARGETS ${levels})
  endif()
  list(JOIN arg_TARGETS "," targets)
  set(options --target ${targets})
  if(arg_AUTO)
    list(APPEND options --auto)
  endif()
  if(DEFINED arg_FUNCTION)
    list(APPEND options --function ${arg_FUNCTION})
  endif()
  if(DEFINED arg_MATH)
    list(APPEND options --math ${arg_MATH})
  endif()
  if(DEFINED arg_SHAPE)
    list(JOIN arg_SHAPE "," shape)
    list(APPEND options --shape ${shape})
  endif()
  foreach(setting ${arg_SET})
    list(APPEND options --set ${setting})
  endforeach()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}.pipeline")
  set(object "${folder}/${name}.o")
  set(header "${folder}/${name}.h")
  file(MAKE_DIRECTORY "${folder}")
  add_custom_command(
    OUTPUT "${object}" "${header}"
    COMMAND $<TARGET_FILE:sched::schedc> compile ${files} -o "${object}" ${options}
    DEPENDS $<TARGET_FILE:sched::schedc> ${files}
    COMMENT "Compiling the pipeline ${name}"
    VERBATIM)
  add_library(${name} STATIC "${object}" "${header}")
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C)
  target_include_directories(${name} INTERFACE "$<BUILD_INTERFACE:${folder}>")
  if(arg_STATIC_RUNTIME)
    target_link_libraries(${name} INTERFACE sched::runtime_static m)
  else()
    target_link_libraries(${name} INTERFACE sched::runtime m)
  endif()
endfunction()
