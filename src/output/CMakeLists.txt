# Output files that appear whole or not at all, for every program. It needs only the C library.
add_library(output_files STATIC outputs.c save.c)
set_target_properties(output_files PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(output_files INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
