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

# step NAME SECONDS COMMAND...: writes the command's output to NAME.log as it comes, and prints it
# when it has ended. Whatever happens, the last step ends by the deadline.
deadline=570
step() {
    local name=$1 limit=$2 began=$SECONDS
    shift 2
    ((began + limit <= deadline)) || limit=$((deadline - began))
    if ((limit > 0)); then
        timeout --kill-after 5 "$limit" "$@"
    else
        echo "no time was left" && false
    fi >"$logs/$name.log" 2>&1
    [[ $? =~ ^(0|77)$ ]] || echo "$name" >>"$logs/failed"
    printf '== %s, %d s\n%s\n' "$name" $((SECONDS - began)) "$(tail -n 40 "$logs/$name.log")"
}

# These share the GPU.
for test in bin/*_test; do
    step "${test#bin/}" 180 "$test" &
done
jobs=$((($(nproc) + 3) / 4))
fuzz=(bin/fuzz --target cuda --cases 2000 --seconds "${FUZZ_SECONDS:-60}" --jobs "$jobs" --no-shrink)
step fuzz 180 "${fuzz[@]}" --first "${FIRST_SEED:-1}" &
step fuzz_auto 180 "${fuzz[@]}" --first "${FIRST_SEED:-1}" --auto &
wait

# A fault on the GPU ruins its process, so each benchmark has one of its own.
for row in $(bin/gpu_bench --rows); do
    step "bench_${row//\//_}" 120 bin/gpu_bench . bin/gpt "$row"
done

failed=$(xargs <"$logs/failed")
echo "after $SECONDS s${1:+, on the simulator}: ${failed:-nothing} failed"
[[ -z $failed ]]
