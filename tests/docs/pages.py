"""The README and the manual, taken apart."""

import re
import shlex
from itertools import dropwhile
from pathlib import Path

ROOT = Path(__file__).parents[2]
MANUAL = {path.name: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
SETS_A_VARIABLE = re.compile(r"[A-Z_]+=")


def text(page: str) -> str:
    return MANUAL[page].read_text("utf-8")


def prose(markdown: str) -> str:
    return FENCE.sub("", markdown)


def blocks(page: str, *languages: str) -> list[tuple[str, str]]:
    return [(language, code) for language, code in FENCE.findall(text(page)) if language in languages]


def shell_lines(code: str) -> list[list[str]]:
    lines = [shlex.split(line, comments=True) for line in code.replace("\\\n", " ").splitlines()]
    return [words for words in lines if words]


def command_lines(code: str) -> list[list[str]]:
    """The words after `chordae` in each line of a shell block that calls it."""
    lines = [list(dropwhile(SETS_A_VARIABLE.match, words)) for words in shell_lines(code)]
    return [words[1:] for words in lines if words[:1] == ["chordae"]]


def spans(page: str) -> list[str]:
    """What stands between backticks."""
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(text(page)))]


def anchors(markdown: str) -> set[str]:
    """The headings, as GitHub names them in links."""
    headings = re.findall(r"^#+ (.+)", prose(markdown), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
