# Programs that follow a release's manual, and files that it wrote, in a folder named after it.
# docs/testing.md describes the kinds of file.

set(releases 0.1)

foreach(release ${releases})
  set(folder ${CMAKE_CURRENT_SOURCE_DIR}/${release})
  file(GLOB programs CONFIGURE_DEPENDS ${folder}/*.c)
  foreach(program ${programs})
    get_filename_component(name ${program} NAME_WE)
    set(target compat_${release}_${name})
    add_executable(${target} ${program})
    set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    target_link_libraries(${target} PRIVATE sched::sched m)
    add_test(NAME compat/${release}/${name} COMMAND ${target} WORKING_DIRECTORY ${folder})
    set_tests_properties(compat/${release}/${name} PROPERTIES ENVIRONMENT SCHED_CACHE_DIR=)
  endforeach()

  file(GLOB scripts CONFIGURE_DEPENDS ${folder}/*.sh)
  foreach(script ${scripts})
    get_filename_component(name ${script} NAME_WE)
    add_test(NAME compat/${release}/${name}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run_script.sh ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
                     ${PROJECT_SOURCE_DIR} ${script})
  endforeach()
endforeach()
