pkg_check_modules(fftw QUIET IMPORTED_TARGET fftw3)
if(NOT fftw_FOUND)
  message(STATUS "No FFTW, so no poisson (Debian and Ubuntu: libfftw3-dev)")
  return()
endif()

# It is shared so that `schedc --load` can use it too. It needs only libsched's headers.
add_library(sine_transform SHARED sine_transform.c)
target_include_directories(sine_transform PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(sine_transform PRIVATE PkgConfig::fftw Threads::Threads)

embed_texts(poisson_texts.h poisson.algo poisson.sched)
add_executable(poisson main.c)
target_include_directories(poisson PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(poisson PRIVATE sine_transform sched::sched m)
add_test(NAME examples/poisson COMMAND poisson)
