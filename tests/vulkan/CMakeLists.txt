if(NOT SCHED_HAS_VULKAN)
  return()
endif()

sched_test_folder(vulkan cli_support field_stencils m)

set(blur ${PROJECT_SOURCE_DIR}/examples/blur)
sched_compile(vulkan_blur ALGORITHM ${blur}/blur.algo SCHEDULE ${blur}/gpu.sched TARGETS vulkan host)
add_executable(vulkan_deployed deployed.c)
set_target_properties(vulkan_deployed PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(vulkan_deployed PRIVATE vulkan_blur)
add_dependencies(vulkan_programs_test vulkan_deployed)

get_property(tests DIRECTORY PROPERTY TESTS)
set_tests_properties(
  ${tests} PROPERTIES ENVIRONMENT
  "LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/driver_leaks.txt:print_suppressions=0")
