sched_require(check check check)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_support PUBLIC sched_internal PkgConfig::check)
add_dependencies(test_support ptxsim sched_tune_worker)
option(SCHED_BUNDLE "Make tests find their files from the current folder" OFF)
if(SCHED_BUNDLE)
  target_compile_definitions(test_support PUBLIC SOURCE_DIR="." BIN_DIR="bin" PTXSIM_DIR="ptxsim")
else()
  target_compile_definitions(test_support PUBLIC SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                                 BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}"
                                                 PTXSIM_DIR="${PROJECT_BINARY_DIR}/ptxsim")
endif()
if(CMAKE_C_COMPILER_ID MATCHES "Clang")
  # Check's own macros use `, ## __VA_ARGS__`.
  target_compile_options(test_support PUBLIC -Wno-gnu-zero-variadic-macro-arguments)
endif()

add_subdirectory(support/guest)

# Makes each FOLDER/NAME_test.c a Check program, the target FOLDER_NAME_test and the test
# FOLDER/NAME. Further arguments are libraries to link.
function(sched_test_folder folder)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${folder}/*_test.c)
  foreach(source ${sources})
    get_filename_component(stem ${source} NAME_WE)
    string(REGEX REPLACE "_test$" "" name ${stem})
    add_executable(${folder}_${stem} ${source})
    set_target_properties(${folder}_${stem} PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                       ${PROJECT_BINARY_DIR}/tests)
    target_link_libraries(${folder}_${stem} PRIVATE test_support ${ARGN})
    add_test(NAME ${folder}/${name} COMMAND ${folder}_${stem})
    set_tests_properties(${folder}/${name} PROPERTIES SKIP_RETURN_CODE 77)
  endforeach()
endfunction()

foreach(folder base ir algo gradient schedule lower compile text runtime backends auto tune inspect)
  sched_test_folder(${folder})
endforeach()

add_subdirectory(algo)
add_subdirectory(ptxsim)

find_package(Python3 3.10 QUIET)
if(Python3_FOUND)
  add_test(NAME scripts/check_layers
           COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/scripts/check_layers_test.py)
endif()

if(SCHED_BUILD_EXAMPLES)
  foreach(folder cli compile examples fuzz readers gpt gpu vulkan bench deploy install docs compat python)
    add_subdirectory(${folder})
  endforeach()
endif()
