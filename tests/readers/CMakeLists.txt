option(SCHED_FUZZ_READERS "Build libFuzzer programs for the readers; needs clang and SCHED_SANITIZE" OFF)

if(SCHED_FUZZ_READERS)
  if(NOT CMAKE_C_COMPILER_ID MATCHES Clang OR NOT SCHED_SANITIZE MATCHES address)
    message(FATAL_ERROR "SCHED_FUZZ_READERS needs clang and -DSCHED_SANITIZE=address,undefined")
  endif()
  target_compile_options(sched_objects PRIVATE -fsanitize=fuzzer-no-link)
  target_compile_options(gpt_core PRIVATE -fsanitize=fuzzer-no-link)
  target_compile_options(array_files PRIVATE -fsanitize=fuzzer-no-link)
  add_compile_options(-fsanitize=fuzzer-no-link)
  add_custom_target(reader_fuzzers)
endif()

add_library(reader_support OBJECT reader.c)
add_library(reader_replay OBJECT replay.c)

# Makes the test readers/NAME, which replays the files that match the further arguments. With
# SCHED_FUZZ_READERS, also the program readers/NAME/fuzzer, beside a corpus that starts from them.
function(sched_reader name library)
  file(GLOB seeds CONFIGURE_DEPENDS ${ARGN})
  add_library(${name}_reader OBJECT ${name}_reader.c)
  target_compile_definitions(${name}_reader PRIVATE SEED_DIR="${CMAKE_CURRENT_SOURCE_DIR}/seeds")
  target_link_libraries(${name}_reader PUBLIC ${library})

  add_executable(readers_${name}_test)
  set_target_properties(readers_${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                        ${PROJECT_BINARY_DIR}/tests)
  target_link_libraries(readers_${name}_test PRIVATE ${name}_reader reader_support reader_replay)
  add_test(NAME readers/${name} COMMAND readers_${name}_test ${seeds})

  if(SCHED_FUZZ_READERS)
    set(folder ${PROJECT_BINARY_DIR}/readers/${name})
    file(COPY ${seeds} DESTINATION ${folder}/corpus)
    add_executable(${name}_fuzzer)
    set_target_properties(${name}_fuzzer PROPERTIES OUTPUT_NAME fuzzer
                                                    RUNTIME_OUTPUT_DIRECTORY ${folder})
    target_link_libraries(${name}_fuzzer PRIVATE ${name}_reader reader_support)
    target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
    add_dependencies(reader_fuzzers ${name}_fuzzer)
  endif()
endfunction()

set(examples ${PROJECT_SOURCE_DIR}/examples)
sched_reader(algo sched::sched seeds/*.algo ${examples}/*/*.algo)
sched_reader(sched sched::sched seeds/*.sched ${examples}/blur/*.sched ${examples}/matmul/*.sched)
sched_reader(npy array_files ../cli/data/*.npy)
sched_reader(jpeg array_files seeds/*.jpg)
sched_reader(config gpt_core ../gpt/data/tiny/config.json)
sched_reader(safetensors gpt_core seeds/*.safetensors)
sched_reader(tokenizer gpt_core ../gpt/data/tiny/tokenizer.json ../gpt/data/tokenizers/*/tokenizer.json)
