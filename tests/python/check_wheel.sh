#!/usr/bin/env bash
# check_wheel.sh WHEEL: installs it in a new environment outside the checkout, and uses it there.

set -euo pipefail
tests=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
wheel=$(readlink -f "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH LD_LIBRARY_PATH SCHED_TUNE_WORKER
export PYTHONDONTWRITEBYTECODE=1 SCHED_CACHE_DIR=

fail() {
    echo "check_wheel.sh: $1" >&2
    exit 1
}

bytes=$(stat -c %s "$wheel")
((bytes < 40000000)) || fail "the wheel has $bytes bytes, and must be under 40 MB"

python3 -m venv environment
environment/bin/pip install --quiet --disable-pip-version-check --no-compile "$wheel"
package=$(environment/bin/python -c 'import libsched; print(libsched.PREFIX)')
binaries=("$package"/{_native.abi3.so,bin/schedc,lib/libsched-python.so,lib/libsched/tune-worker})
needed=$(ldd "${binaries[@]}")
[[ ! $needed =~ libLLVM|'not found' ]] || fail "it needs libraries that it should not: $needed"
foreign=$(nm -D --defined-only "$package/lib/libsched-python.so" | awk '$3 !~ /^sch_/')
[[ -z $foreign ]] || fail "it exports more than sch_*: $foreign"

environment/bin/python "$tests/manual_test.py" ManualTest.test_readme
environment/bin/python "$tests/tools_test.py"
environment/bin/schedc bench "$tests/../../examples/matmul/matmul.algo" --auto --shape M=32,N=32,K=32

refusal=$(environment/bin/libsched-onnx --help 2>&1) && fail "libsched-onnx ran without onnx"
[[ $refusal == 'libsched-onnx: '*'pip install onnx' ]] || fail "without onnx, it said: $refusal"
environment/bin/pip install --quiet --disable-pip-version-check --no-compile "${wheel}[onnx]"
environment/bin/libsched-onnx --help >/dev/null
environment/bin/python "$tests/onnx_command_test.py" CommandTest.test_an_object_needs_only_the_runtime
echo "wheel: $((bytes / 1000000)) MB, and it works"
