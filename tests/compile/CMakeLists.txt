# The linker sends every call that our objects make to these functions through allocations.c.
set(wrapped malloc calloc realloc aligned_alloc strdup free fopen newlocale pthread_create
            arena_allocate arena_copy arena_defer)
list(TRANSFORM wrapped PREPEND "LINKER:--wrap=")

add_executable(compile_memory_use_test allocations.c memory_use.c)
set_target_properties(compile_memory_use_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                         ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(compile_memory_use_test PRIVATE test_support)
target_link_options(compile_memory_use_test PRIVATE ${wrapped})
add_test(NAME compile/memory_use COMMAND compile_memory_use_test)

# A plug-in with each form of the library, and a host that links neither it nor libm.
foreach(form shared static)
  set(host compile_plugin_${form}_test)
  add_executable(${host} plugin_host.c)
  add_library(plugin_${form} MODULE plugin.c)
  set_target_properties(${host} plugin_${form}
                        PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests
                                   LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_link_libraries(${host} PRIVATE ${CMAKE_DL_LIBS})
  add_dependencies(${host} plugin_${form})
  add_test(NAME compile/plugin_${form} COMMAND ${host} $<TARGET_FILE:plugin_${form}>)
endforeach()
target_link_libraries(plugin_shared PRIVATE sched::sched)
target_link_libraries(plugin_static PRIVATE sched::static)

if(SCHED_HAS_VULKAN)
  target_compile_definitions(compile_options_test PRIVATE SCHED_HAS_VULKAN)
endif()
