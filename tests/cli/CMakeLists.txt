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

add_library(cli_loaded_functions MODULE loaded_functions.c)
target_include_directories(cli_loaded_functions PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(cli_load_test PRIVATE LOADED_LIBRARY="$<TARGET_FILE:cli_loaded_functions>")
add_dependencies(cli_load_test cli_loaded_functions)
