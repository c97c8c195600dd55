sched_require(png libpng libpng-dev)

# Output files that appear whole or not at all, for every program. It needs only the C library.
add_library(output_files STATIC outputs.c save.c)
set_target_properties(output_files PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(output_files INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})

# Arrays in .npy and PNG files, for schedc and examples/image. It sees only the public headers.
add_library(array_files STATIC array.c npy.c png_file.c report.c)
target_link_libraries(array_files PUBLIC output_files sched::sched PRIVATE PkgConfig::png m)
