# What a wheel has besides its Python files. Only its libsched has LLVM in it, and the rest use that:
#
#   _native.abi3.so   bin/schedc   lib/libsched-python.so   lib/libsched/tune-worker
#   include/sched     lib/libsched_runtime.a                for programs that link an exported object

execute_process(
  COMMAND ${LLVM_TOOLS_BINARY_DIR}/llvm-config --link-static --libfiles x86 aarch64 nvptx orcjit passes
  OUTPUT_VARIABLE llvm_archives COMMAND_ERROR_IS_FATAL ANY)
separate_arguments(llvm_archives UNIX_COMMAND ${llvm_archives})
sched_require(zstd libzstd libzstd-dev)

# cmake/exports.map hides all of LLVM, so the LLVMs of PyTorch, Triton and Numba never meet it. The
# library has a name of its own, and calls its own functions, in case another libsched is loaded too.
get_target_property(links sched LINK_LIBRARIES)
list(REMOVE_ITEM links LLVM)
set_property(TARGET sched PROPERTY LINK_LIBRARIES ${llvm_archives} ${links} z zstd stdc++)
set_property(TARGET sched APPEND PROPERTY LINK_OPTIONS LINKER:--gc-sections,-z,defs,-Bsymbolic)
set_property(TARGET sched PROPERTY OUTPUT_NAME sched-python)
set_property(TARGET sched PROPERTY VERSION) # a wheel cannot hold the links that versions bring
set_property(TARGET sched PROPERTY SOVERSION)

# The tuner's worker reaches the library's internals, so its body moves into the library.
add_library(worker_body OBJECT ${PROJECT_SOURCE_DIR}/src/tune_worker/main.c
                               ${PROJECT_SOURCE_DIR}/src/tune_worker/unit_clock.c)
target_link_libraries(worker_body PRIVATE sched_objects)
target_compile_definitions(worker_body PRIVATE main=sch_tune_worker_main)
set_property(TARGET worker_body PROPERTY POSITION_INDEPENDENT_CODE ON)
target_sources(sched PRIVATE $<TARGET_OBJECTS:worker_body>)
set_property(TARGET sched_tune_worker PROPERTY SOURCES ${CMAKE_CURRENT_SOURCE_DIR}/wheel_worker.c)
set_property(TARGET sched_tune_worker PROPERTY LINK_LIBRARIES sched)

set_property(TARGET python_native PROPERTY INSTALL_RPATH $ORIGIN/lib)
set_property(TARGET schedc PROPERTY INSTALL_RPATH $ORIGIN/../lib)
set_property(TARGET sched_tune_worker PROPERTY INSTALL_RPATH $ORIGIN/..)
install(TARGETS python_native DESTINATION libsched)
install(TARGETS schedc DESTINATION libsched/bin)
install(TARGETS sched sched_runtime_static DESTINATION libsched/lib)
install(TARGETS sched_tune_worker DESTINATION libsched/lib/libsched)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/sched DESTINATION libsched/include)

add_custom_target(python_package DEPENDS python_native schedc sched_runtime_static sched_tune_worker)
