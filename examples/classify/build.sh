#!/usr/bin/env bash
# usage: build.sh BUILD FOLDER
#
# Makes the program FOLDER/classify, and FOLDER/network.weights, from FOLDER/network.onnx. BUILD is
# libsched's build folder. $PYTHON must have the package onnx.

set -euo pipefail

here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
build=$(readlink -f "$1")
cd "$2"

PYTHONPATH=$build/python "${PYTHON:-python3}" -m libsched.onnx network.onnx --object -o network
"$build/bin/schedc" compile "$here/crop.algo" --auto -o crop

# libarray_files reads the photos.
read -ra image_libraries < <(pkg-config --libs libjpeg libexif libpng zlib)
"${CC:-cc}" -std=c11 -O2 -Wall -Wextra -I. -I"$here/../../include" -I"$here/../../src/files" \
    "$here/classify.c" network.o crop.o -o classify -L"$build/lib" -Wl,-rpath,"$build/lib" \
    -larray_files -loutput_files -lsched_runtime "${image_libraries[@]}" -lm
