"""Finds the code in a Markdown page, and tells its kinds apart by their look."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
HERE_DOCUMENT = re.compile(r"^cat > ?\S+\.(algo|sched) <<'(\w+)'\n(.*?)^\2$", re.M | re.DOTALL)

DIRECTIVE = re.compile(r"knob \w+ in |\w+\.\w+\(| +\.\w+\(")
STATEMENT = re.compile(
    r"(const|def|extern|input|let|param|size|state|table) \w|\w+\([^=]*\) (\w*|[+*])= "
)
C_FORM = re.compile(r"SchStage | *sch_\w+\(")
LEFT_COLUMN = re.compile(r" {0,8}\S+( \S+)*")


@dataclass(frozen=True)
class Block:
    kind: Literal["c", "algo", "sched"]
    line: int
    text: str


def left_column(text: str, pattern: re.Pattern[str]) -> str:
    """The lines that match, without what stands to their right. The others are left blank."""
    lefts = (LEFT_COLUMN.match(line) for line in text.splitlines())
    return "".join(f"{left[0]}\n" if left and pattern.match(left[0]) else "\n" for left in lefts)


def text_blocks(line: int, text: str) -> Iterator[Block]:
    schedule, c_form = left_column(text, DIRECTIVE), left_column(text, C_FORM)
    first = next((row for row in text.splitlines() if not row.startswith("#")), "")
    # Output, such as a refusal or a table of costs, may quote a directive further down.
    if schedule.strip() and (DIRECTIVE.match(first) or STATEMENT.match(first)):
        yield Block("sched", line, schedule)
    elif STATEMENT.match(first) and not first.startswith("input state "):  # the reserved words
        yield Block("algo", line, text)
    if c_form.strip():
        yield Block("c", line, c_form)


def find_blocks(page: str) -> Iterator[Block]:
    for fence in FENCE.finditer(page):
        line = page.count("\n", 0, fence.start(3)) + 1
        language, text = fence[2], textwrap.dedent(fence[3])
        if language == "c":
            yield Block("c", line, text)
        elif language in ("text", ""):
            yield from text_blocks(line, text)
        elif language == "sh":
            for file in HERE_DOCUMENT.finditer(text):
                start = line + text.count("\n", 0, file.start(3))
                yield Block("algo" if file[1] == "algo" else "sched", start, file[3])
