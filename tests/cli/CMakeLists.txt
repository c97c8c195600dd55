add_library(cli_support STATIC shell.c)
target_link_libraries(cli_support PUBLIC test_support)
add_dependencies(cli_support schedc)
sched_test_folder(cli cli_support)

sched_require(png libpng libpng-dev)
target_link_libraries(cli_png_test PRIVATE PkgConfig::png)
add_dependencies(cli_png_test image)

sched_require(jpeg libjpeg libjpeg-dev)
target_link_libraries(cli_jpeg_test PRIVATE PkgConfig::jpeg)
add_dependencies(cli_jpeg_test image)
