"""Checks that every #include in a source tree points down the layers. ./dev lint runs it.

usage: check_layers.py ROOT
"""

import functools
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# What each folder may include, besides itself, the public headers and the system's.
FOUNDATION = {"src/base", "src/values", "src/runtime", "src/ir"}
FRONT = FOUNDATION | {"src/algo", "src/analysis", "src/schedule"}
USERS_OF_LLVM = {"backends/llvm", "backends/cpu", "backends/cuda"}
BACK_ENDS = USERS_OF_LLVM | {"backends/interp", "backends/vulkan"}
COMPILER = FRONT | BACK_ENDS | {"src/text", "src/lower", "src/compile"}
# These three are part of libsched_runtime.
CUDA_DRIVER = "backends/cuda/driver"
VULKAN_DRIVER = "backends/vulkan/driver"
SPIRV = "backends/vulkan/spirv"
LAYERS: dict[str, set[str]] = {
    "include/sched": set(),
    "src/base": set(),
    "src/values": {"src/base"},
    "src/runtime": {"src/base", "src/values"},
    "src/ir": {"src/base", "src/values"},
    "src/algo": FOUNDATION,
    "src/gradient": FOUNDATION | {"src/algo"},
    "src/analysis": FOUNDATION | {"src/algo"},
    "src/schedule": FRONT,
    "src/text": FRONT,
    "src/lower": FRONT,
    "backends/interp": FOUNDATION | {"src/algo"},
    "backends/llvm": FOUNDATION,
    "backends/cpu": FOUNDATION | {"backends/llvm"},
    "backends/cuda": FOUNDATION | {"backends/llvm", "backends/cpu", CUDA_DRIVER},
    CUDA_DRIVER: {"src/base", "src/values", "src/runtime"},
    "backends/vulkan": FOUNDATION | {"backends/llvm", SPIRV},
    VULKAN_DRIVER: {"src/base", "src/values", "src/runtime", SPIRV},
    SPIRV: {"src/base", "src/values", "src/runtime"},
    "src/compile": COMPILER | {"src/output"},
    "src/auto": COMPILER,
    "src/inspect": COMPILER,
    "src/tune": COMPILER | {"src/auto"},
    "src/tune_worker": COMPILER | {"src/tune"},
    "src/output": set(),
    "src/files": {"src/output"},
    "src/cli": {"src/files", "src/output"},
    "src/python": set(),
    "examples": {"src/files", "src/output"},
}

# Where some target's compiler looks for headers.
SEARCHED = ["include", "src", "backends", "src/files", "src/output"]
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])(.+?)[>"]')


@functools.cache
def includes(root: Path, file: Path) -> list[tuple[int, str, Path | None]]:
    """The line and the name of each, and its file if that is in the tree."""
    found = []
    for number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), 1):
        if include := INCLUDE.match(line):
            folders = [file.parent] if include[1] == '"' else []
            paths = (folder / include[2] for folder in folders + [root / s for s in SEARCHED])
            header = next((path.resolve() for path in paths if path.is_file()), None)
            is_ours = header and header.is_relative_to(root)
            found.append((number, include[2], header if is_ours else None))
    return found


def brings_llvm(root: Path, name: str, header: Path | None, seen: set[Path]) -> bool:
    if not header:
        return name.startswith(("llvm/", "llvm-c/"))
    if header in seen or layer_of(root, header) not in USERS_OF_LLVM:
        return False
    seen.add(header)
    return any(brings_llvm(root, *inner[1:], seen) for inner in includes(root, header))


def layer_of(root: Path, file: Path) -> str:
    parts = file.relative_to(root).parent.parts
    if "/".join(parts) in (CUDA_DRIVER, VULKAN_DRIVER, SPIRV):
        return "/".join(parts)
    return "examples" if parts[:1] == ("examples",) else "/".join(parts[:2])


def mistakes_in(root: Path, file: Path) -> Iterator[str]:
    layer, place = layer_of(root, file), file.relative_to(root)
    if layer not in LAYERS:
        yield f"{place}: {layer} has no layer; give it one in scripts/check_layers.py"
        return
    allowed = LAYERS[layer] | {layer, "include/sched"}
    for line, name, header in includes(root, file):
        if header and layer_of(root, header) not in allowed:
            yield f"{place}:{line}: {layer} may not include {header.relative_to(root)}"
        elif layer not in USERS_OF_LLVM and brings_llvm(root, name, header, set()):
            yield f"{place}:{line}: {layer} may not see LLVM's headers, as through {name}"


def main() -> int:
    if len(sys.argv) != 2 or not Path(sys.argv[1], "src").is_dir():
        print(__doc__, file=sys.stderr)
        return 2
    root = Path(sys.argv[1]).resolve()
    tops = ("include", "src", "backends", "examples")
    files = sorted(file for top in tops for file in (root / top).rglob("*.[ch]"))
    mistakes = [mistake for file in files for mistake in mistakes_in(root, file)]
    for mistake in mistakes:
        print(mistake)
    return 1 if mistakes else 0


if __name__ == "__main__":
    sys.exit(main())
