sched_require(jansson jansson libjansson-dev)
sched_require(pcre2 libpcre2-8 libpcre2-dev)

# Everything but the command line, so that the tests and the benchmarks can link it too.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/(main|options)\\.c$")
add_library(gpt_core STATIC ${sources})
set_target_properties(gpt_core PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(gpt_core PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(gpt_core SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(gpt_core PUBLIC sched::sched PkgConfig::jansson
                               PRIVATE output_files PkgConfig::pcre2 Threads::Threads m)

add_executable(gpt main.c options.c)
target_link_libraries(gpt PRIVATE gpt_core)
