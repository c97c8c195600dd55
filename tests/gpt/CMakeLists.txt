add_library(gpt_fixture STATIC fixture.c)
target_link_libraries(gpt_fixture PUBLIC gpt_core test_support m)

# The shared library comes before the internal one that test_support brings, so these tests run
# on what a user of libsched would link.
sched_test_folder(gpt gpt_fixture sched::sched)
add_test(NAME gpt/vulkan COMMAND gpt_gpu_test)
set(leaks suppressions=${PROJECT_SOURCE_DIR}/tests/vulkan/driver_leaks.txt)
set_tests_properties(gpt/vulkan PROPERTIES ENVIRONMENT "SCHED_TEST_VULKAN=1;LSAN_OPTIONS=${leaks}"
                                           SKIP_RETURN_CODE 77)
add_dependencies(gpt_command_test gpt)
add_dependencies(gpt_tuning_test gpt)
add_dependencies(gpt_files_test gpt)
add_dependencies(gpt_train_test gpt)

find_package(Python3 3.10 QUIET)
if(Python3_FOUND)
  add_test(NAME gpt/convert_checkpoint
           COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/convert_checkpoint_test.py
                   $<TARGET_FILE:gpt>)
  set_tests_properties(gpt/convert_checkpoint PROPERTIES ENVIRONMENT
                                                         "GPT_CACHE_DIR=;SCHED_CACHE_DIR=")
endif()
