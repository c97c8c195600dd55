# What the benchmark scripts load through ctypes. Only `./dev bench` builds it.
add_library(bench_support MODULE EXCLUDE_FROM_ALL calls.c gpt_session.c gpt_trainer.c limits.c
                                 ${PROJECT_SOURCE_DIR}/examples/fields/stencils.c)
target_link_libraries(bench_support PRIVATE gpt_core)
set_source_files_properties(limits.c PROPERTIES COMPILE_OPTIONS "-O3;-march=native;-ffp-contract=fast")

# Modules of their own, since -ffast-math must reach nothing else. It is not given to the linker, which
# would make it flush subnormals for the whole process.
add_library(polybench_plain MODULE EXCLUDE_FROM_ALL polybench/products.c polybench/solvers.c
                                   polybench/stencils.c)
target_compile_options(polybench_plain PRIVATE -O3 -march=native -ffast-math -ffp-contract=fast -Wno-vla)
target_link_libraries(polybench_plain PRIVATE m)
add_library(vector_math MODULE EXCLUDE_FROM_ALL vector_math.c)
target_compile_options(vector_math PRIVATE -O3 -march=native -ffast-math)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_compile_options(vector_math PRIVATE -mprefer-vector-width=512)
endif()
target_link_libraries(vector_math PRIVATE m)
add_dependencies(bench_support polybench_plain vector_math)

add_executable(gpu_bench gpu/costs.c gpu/main.c gpu/peers.c gpu/problem.c)
target_link_libraries(gpu_bench PRIVATE sched::sched m ${CMAKE_DL_LIBS})
add_dependencies(gpu_bench ptxsim)
add_test(NAME bench/gpu COMMAND gpu_bench ${PROJECT_SOURCE_DIR} gpt)
set_tests_properties(bench/gpu PROPERTIES ENVIRONMENT
                     "LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/ptxsim;SCHED_CACHE_DIR=")

add_executable(auto_probe EXCLUDE_FROM_ALL auto_probe.c)
target_link_libraries(auto_probe PRIVATE test_support)
