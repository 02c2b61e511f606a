"""Formats a project's files as the pre-commit hooks of ops-math and ops-nn would, with the releases that those pin."""

import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path, PurePosixPath

import yaml
from ruff.__main__ import find_ruff_bin

from opwright.backends.ascend import cpp
from opwright.errors import EmitError

# The settings in which those repositories depart from Google's style.
CPP_STYLE = {
    "BasedOnStyle": "Google",
    "AccessModifierOffset": -4,
    "AllowShortIfStatementsOnASingleLine": "Never",
    "AllowShortLoopsOnASingleLine": False,
    "AlwaysBreakBeforeMultilineStrings": False,
    "BraceWrapping": {"AfterFunction": True, "SplitEmptyFunction": False},
    "BreakBeforeBraces": "Custom",
    "BreakBeforeTernaryOperators": False,
    "ColumnLimit": cpp.WIDTH,
    "DerivePointerAlignment": False,
    "IndentWidth": 4,
    "PenaltyBreakAssignment": 1000,
    "SortIncludes": "Never",
    "SpacesBeforeTrailingComments": 1,
    "TabWidth": 4,
}
CPP_STYLE_FILE = yaml.safe_dump(CPP_STYLE, sort_keys=False)

_MOST_PASSES = 5  # a formatter does not always leave its own output alone


def formatted(files: Mapping[str, str]) -> dict[str, str]:
    clang_format = resources.files("clang_format") / "data" / "bin" / "clang-format"
    sources = {path: text for path, text in files.items() if path.endswith((".h", ".cpp"))}
    scripts = {path: text for path, text in files.items() if path.endswith(".py")}
    return {
        **{path: _trimmed(text) for path, text in files.items()},
        **_run_until_stable([str(clang_format), "-i", "--style=file"], sources),
        **_run_until_stable([str(find_ruff_bin()), "format", "--isolated", "--no-cache"], scripts),
    }


def _trimmed(text: str) -> str:
    """`text` with no space at the end of a line, and one line break at the end of the file."""
    return "".join(f"{line.rstrip()}\n" for line in text.rstrip().split("\n"))


def _run_until_stable(command: Sequence[str], files: Mapping[str, str]) -> dict[str, str]:
    """Runs a formatter until it changes nothing."""
    texts = dict(files)
    due = list(files)
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, ".clang-format").write_text(CPP_STYLE_FILE)
        drafts = {path: Path(scratch, f"{number}{PurePosixPath(path).suffix}") for number, path in enumerate(files)}
        for path, draft in drafts.items():
            draft.write_bytes(texts[path].encode(errors="replace"))
        for _ in range(_MOST_PASSES):
            if not due:
                break
            done = subprocess.run([*command, *(drafts[path] for path in due)], capture_output=True, text=True)
            if done.returncode:
                raise EmitError(f"{Path(command[0]).name} failed on its files: {done.stderr.strip()}")
            results = {path: drafts[path].read_bytes().decode() for path in due}
            due = [path for path in due if results[path] != texts[path]]
            texts |= results
    return texts
