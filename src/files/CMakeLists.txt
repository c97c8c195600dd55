sched_require(png libpng libpng-dev)
sched_require(zlib zlib zlib1g-dev)
sched_require(jpeg libjpeg libjpeg-dev)
sched_require(exif libexif libexif-dev)

# Arrays in .npy, PNG and JPEG files, for schedc and examples/image. It sees only the public headers.
add_library(array_files STATIC array.c image_file.c jpeg_file.c npy.c orientation.c png_file.c
                               report.c)
target_link_libraries(array_files PUBLIC output_files sched::sched
                      PRIVATE PkgConfig::png PkgConfig::zlib PkgConfig::jpeg PkgConfig::exif m)
target_include_directories(array_files INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
