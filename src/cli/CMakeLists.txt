add_executable(schedc automatic.c bench.c compile.c job.c json.c main.c options.c paths.c run.c
                      shape.c show.c tune.c)
target_compile_definitions(schedc PRIVATE SCHEDC_VERSION="${PROJECT_VERSION}")
target_link_libraries(schedc PRIVATE array_files ${JANSSON_LIBRARY} m)
target_include_directories(schedc SYSTEM PRIVATE ${JANSSON_INCLUDE_DIR})
