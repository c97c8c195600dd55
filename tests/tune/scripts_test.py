"""The scripts in examples/autotune: scripts_test.py sweep|optuna SCHEDC PRINT_PIPELINE."""

import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parents[2] / "examples" / "autotune"
SKIPPED = 77


def run(*command: str | Path, status: int = 0) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def test_sweep(schedc: str, printer: str) -> None:
    run(printer, "write", "t.algo", "t.sched")
    subject = ["t.algo", "t.sched", "--shape", "H=64,W=64", "--threads", "1"]
    run(schedc, "tune", *subject, "--trials", "1", "-o", "best.sched")
    assert run(printer, "run", "best.sched").stdout == "the transpose is right\n"

    if not shutil.which("jq"):
        sys.exit(SKIPPED)
    done = run(SCRIPTS / "sweep.sh", "rows", "8 0 16", *subject)
    rows = [line.split(" ms\t") for line in done.stdout.splitlines()]
    assert sorted(setting for _, setting in rows) == ["rows=16", "rows=8"]
    assert 0 < float(rows[0][0]) <= float(rows[1][0])
    assert "a factor is from 1" in done.stderr
    run(SCRIPTS / "sweep.sh", "missing", "1", *subject, status=1)


def test_optuna(_schedc: str, _printer: str) -> None:
    if not all(importlib.util.find_spec(name) for name in ("libsched", "optuna", "matplotlib")):
        sys.exit(SKIPPED)
    # A width of 1 does over a hundred times the work.
    Path("f.algo").write_text(
        "input a: i32[N + 256]\ng(x) = a(x) / (a(x) + 1)\nf(x) = g(x) + g(x + 256)\noutput f[N]\n"
    )
    directives = "f.split(x, x, xi, width)\ng.compute_at(f, x)\n"
    Path("f.sched").write_text("knob width in {1, 0, 512}\n" + directives)
    script: list[str | Path] = [sys.executable, SCRIPTS / "optuna_tune.py", "f.algo", "f.sched"]
    options = ["--", "--shape", "N=512", "--threads", "1"]

    first = run(*script, "--trials", "1", *options).stdout
    assert "with 0 trials so far\nwidth=1: " in first
    second = run(*script, "--trials", "9", "-o", "best.sched", *options).stdout
    assert "with 1 trials so far" in second and "width=1: " not in second
    assert "width=0: f.sched:2:" in second
    assert Path("best.sched").read_text() == "knob width in {512, 1, 0}\n" + directives
    assert Path("autotune.png").read_bytes().startswith(b"\x89PNG")

    elsewhere = run(*script, "--trials", "0", "--cpu", "Another", *options).stdout
    assert "on Another" in elsewhere and "with 0 trials so far" in elsewhere
    assert "'N', which has no value" in run(*script, status=1).stderr
    for option in "-o", "--plot":
        assert "also the schedule" in run(*script, option, "./f.sched", *options, status=1).stderr
    assert Path("f.sched").read_text() == "knob width in {1, 0, 512}\n" + directives


def main() -> None:
    script, schedc, printer = sys.argv[1:]
    os.environ["SCHEDC"] = schedc
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        {"sweep": test_sweep, "optuna": test_optuna}[script](schedc, printer)


if __name__ == "__main__":
    main()
