embed_texts(trace_texts.h trace_page.html trace_page.js)
add_executable(schedc automatic.c bench.c compile.c devices.c job.c json.c libraries.c main.c
                      options.c paths.c run.c shape.c show.c trace.c tune.c)
target_compile_definitions(schedc PRIVATE SCHEDC_VERSION="${PROJECT_VERSION}")
target_link_libraries(schedc PRIVATE array_files ${JANSSON_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS} m)
target_include_directories(schedc PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(schedc SYSTEM PRIVATE ${JANSSON_INCLUDE_DIR})
