add_executable(print_pipeline print_pipeline.c)
target_link_libraries(print_pipeline PRIVATE output_files sched::sched)

find_package(Python3 3.10 QUIET)
if(SCHED_BUILD_TESTS AND Python3_FOUND)
  foreach(script sweep optuna)
    add_test(NAME examples/autotune_${script}
             COMMAND Python3::Interpreter ${PROJECT_SOURCE_DIR}/tests/tune/scripts_test.py ${script}
                     $<TARGET_FILE:schedc> $<TARGET_FILE:print_pipeline>)
    set_tests_properties(examples/autotune_${script} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT
                         "SCHED_CACHE_DIR=;PYTHONPATH=${PROJECT_BINARY_DIR}/python")
  endforeach()
endif()
