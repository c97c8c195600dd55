#!/usr/bin/env bash
# gpu-bundle.sh BUILD_FOLDER LLVM_CONFIG ARCHIVE: packs the GPU tests and benchmarks with all that
# they need but glibc and the driver. The folder must be built with SCHED_BUNDLE.

set -euo pipefail
root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
build=$1 llvm_config=$2 archive=$3
bundle=$build/libsched-gpu

rm -rf "$bundle"
mkdir -p "$bundle"/{bin,lib/libsched,ptxsim,tests/bench/gpu,tests/gpt}
cp "$build"/bin/{fuzz,gpt,gpu_bench,schedc} "$build"/tests/{gpu_{examples,math,runtime,schedules},gpt_gpu}_test "$bundle/bin"
cp -L "$build/ptxsim/libcuda.so.1" "$bundle/ptxsim"
cp -L "$build/lib/libsched.so.0" "$bundle/lib"
cp "$build/lib/libsched/tune-worker" "$bundle/lib/libsched"
cp -r "$root/tests/gpt/data" "$bundle/tests/gpt"
cp "$root/tests/bench/gpu/torch_side.py" "$bundle/tests/bench/gpu"
cp "$root/scripts/run-gpu-bundle.sh" "$bundle/run"
(cd "$root" && cp --parents examples/*/*.algo examples/*/*.sched "$bundle")

# The system's LLVM is three times too large, so this one has only the functions that we call.
soname=$(objdump -p "$build/lib/libsched.so" | awk '$1 == "NEEDED" && /libLLVM/ { print $2 }')
mapfile -t symbols < <(nm -Du "$build/lib/libsched.so" | awk '$2 ~ /@LLVM_/ { print $2 }')
printf '%s { global: %s local: *; };\n' "${symbols[0]##*@}" "$(printf '%s; ' "${symbols[@]%%@*}")" \
    >"$build/llvm.map"
read -ra archives < <("$llvm_config" --link-static --libfiles x86 aarch64 nvptx orcjit passes)
names=("${symbols[@]%%@*}")
c++ -shared -s -o "$bundle/lib/$soname" "-Wl,-soname,$soname,--gc-sections,-z,defs" \
    "-Wl,--version-script,$build/llvm.map" "${names[@]/#/-u}" "${archives[@]}" -lz -lzstd

LD_LIBRARY_PATH=$bundle/lib ldd "$bundle"/bin/* | awk '$2 == "=>" { print $3 }' | sort -u |
    grep -Ev "^$bundle/|/lib(c|m|dl|rt|pthread)\.so" | xargs cp -L -t "$bundle/lib"
strip "$bundle"/bin/* "$bundle"/lib/libsched{.*,/*} "$bundle"/ptxsim/*
tar -C "$build" -cf - libsched-gpu | xz -1 -T0 >"$archive"
