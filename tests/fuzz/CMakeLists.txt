add_executable(fuzz algorithms.c automatic.c bf16_products.c case.c directives.c gpu_loops.c
                    gradients.c grammar.c judge.c long_loops.c main.c pixel_kernels.c recurrences.c reductions.c
                    convolutions.c reshapes.c scheduler.c schedules.c shortcuts.c shrink.c stencil_chains.c symmetric_sums.c
                    tiled_products.c windows.c)
target_link_libraries(fuzz PRIVATE test_support)

if(SCHED_SANITIZE) # which makes a case several times slower
  set(cpu_cases 200)
  set(gpu_cases 50)
  target_compile_definitions(fuzz PRIVATE CASE_SECONDS=100)
else()
  set(cpu_cases 400)
  set(gpu_cases 150)
  target_compile_definitions(fuzz PRIVATE CASE_SECONDS=20)
endif()
add_test(NAME fuzz/quick COMMAND fuzz --cases ${cpu_cases} --jobs 2 --no-shrink)
add_test(NAME fuzz/gpu COMMAND fuzz --target cuda --cases ${gpu_cases} --jobs 2 --no-shrink)
add_test(NAME fuzz/auto COMMAND fuzz --auto --cases 120 --jobs 2 --no-shrink)
add_test(NAME fuzz/differences COMMAND fuzz --differences --cases 120 --jobs 2 --no-shrink)
add_test(NAME fuzz/auto_gpu COMMAND fuzz --auto --target cuda --cases 50 --jobs 2 --no-shrink)
add_test(NAME fuzz/vulkan COMMAND fuzz --target vulkan --cases 20 --no-shrink)
set_tests_properties(fuzz/vulkan PROPERTIES SKIP_RETURN_CODE 77)

file(GLOB regressions CONFIGURE_DEPENDS regressions/*.case)
add_test(NAME fuzz/regressions COMMAND fuzz ${regressions})
