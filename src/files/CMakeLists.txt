sched_require(png libpng libpng-dev)

# Arrays in .npy and PNG files, for schedc and examples/image. It sees only the public headers.
add_library(array_files STATIC array.c npy.c png_file.c report.c)
target_link_libraries(array_files PUBLIC output_files sched::sched PRIVATE PkgConfig::png m)
target_include_directories(array_files INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
