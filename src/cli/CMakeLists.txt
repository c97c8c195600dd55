add_executable(schedc automatic.c bench.c compile.c job.c main.c options.c paths.c run.c shape.c
                      show.c tune.c)
target_compile_definitions(schedc PRIVATE SCHEDC_VERSION="${PROJECT_VERSION}")
target_link_libraries(schedc PRIVATE array_files m)
