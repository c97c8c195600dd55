#!/usr/bin/env bash
# Runs the GPU tests, the fuzzer and the benchmarks of an unpacked bundle. It goes on after a failure,
# and prints each result as it comes. With --simulated, it needs no GPU.

set -uo pipefail
cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")" || exit
export LD_LIBRARY_PATH=$PWD/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} SCHED_CACHE_DIR=

case $* in
--simulated) LD_LIBRARY_PATH=$PWD/ptxsim:$LD_LIBRARY_PATH ;;
'') export SCHED_TEST_GPU=1 ;;
*) echo "usage: run [--simulated]" >&2 && exit 2 ;;
esac
logs=${LOGS:-$PWD/logs}
mkdir -p "$logs" && : >"$logs/failed" || exit

# step NAME COMMAND...: keeps the command's output as NAME.log, and prints it when it has ended.
step() {
    local name=$1 began=$SECONDS
    shift
    timeout 240 "$@" >"$logs/$name.log" 2>&1
    [[ $? =~ ^(0|77)$ ]] || echo "$name" >>"$logs/failed"
    printf '== %s, %d s\n%s\n' "$name" $((SECONDS - began)) "$(tail -n 40 "$logs/$name.log")"
}

# The benchmarks must have the GPU to themselves. The rest share it.
step bench bin/gpu_bench . bin/gpt
for test in bin/*_test; do
    step "${test#bin/}" "$test" &
done
jobs=$((($(nproc) + 3) / 4))
fuzz=(bin/fuzz --target cuda --cases 2000 --seconds "${FUZZ_SECONDS:-60}" --jobs "$jobs" --no-shrink)
step fuzz "${fuzz[@]}" --first "${FIRST_SEED:-1}" &
step fuzz_auto "${fuzz[@]}" --first "${FIRST_SEED:-1}" --auto &
wait

failed=$(xargs <"$logs/failed")
echo "after $SECONDS s${1:+, on the simulator}: ${failed:-nothing} failed"
[[ -z $failed ]]
