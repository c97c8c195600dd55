set(texts "")
foreach(filter blur unsharp harris bilateral_grid equalize iir_blur nl_means warp camera mosaic)
  list(APPEND texts ${filter}.algo ${filter}.sched)
endforeach()
embed_texts(filter_texts.h ${texts})

# Everything but the command line, so that the tests can link it too.
add_library(image_filters STATIC filters.c local_laplacian.c)
target_include_directories(image_filters PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}
                                         PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(image_filters PUBLIC sched::sched)

add_executable(image main.c)
target_link_libraries(image PRIVATE image_filters array_files)
