# The Python package. The build folder gets one to import with PYTHONPATH=build/python, whose Python
# files are links to their sources.

set(package ${PROJECT_BINARY_DIR}/python/libsched)

# It uses only the stable ABI, so one build serves Python 3.11 and every later version.
add_library(python_native MODULE arguments.c call.c compiler.c module.c tune.c)
target_compile_definitions(python_native PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(python_native PRIVATE Python3::Module sched::sched)
set_target_properties(python_native PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so
                                               C_VISIBILITY_PRESET hidden
                                               LIBRARY_OUTPUT_DIRECTORY ${package})

if(SCHED_BUILD_WHEEL)
  include(Wheel.cmake)
  return()
endif()

file(GLOB_RECURSE stale ${package}/*.py)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/libsched
     libsched/*.py libsched/*.pyi libsched/py.typed)
file(REMOVE ${stale} ${package}/py.typed)
foreach(source ${sources})
  cmake_path(GET source PARENT_PATH folder)
  file(MAKE_DIRECTORY ${package}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/libsched/${source} ${package}/${source} SYMBOLIC)
endforeach()
file(MAKE_DIRECTORY ${package}/bin)
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/schedc ${package}/bin/schedc SYMBOLIC)
file(CREATE_LINK ${CMAKE_ARCHIVE_OUTPUT_DIRECTORY} ${package}/lib SYMBOLIC)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include ${package}/include SYMBOLIC)

add_custom_target(python_package DEPENDS python_native schedc sched_runtime_static)
