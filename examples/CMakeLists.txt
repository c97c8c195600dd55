# These two check their own results.
foreach(name blur matmul)
  add_executable(${name} ${name}/${name}.c)
  target_link_libraries(${name} PRIVATE sched::sched m)
  add_test(NAME examples/${name} COMMAND ${name})
endforeach()

file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list ${lists})
  get_filename_component(folder ${list} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
