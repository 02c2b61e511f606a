"""Turns what the compiler prints into a short message."""

import re
from collections.abc import Sequence
from pathlib import Path

from opwright.errors import listing

_ERROR = re.compile(r"\berror: |undefined reference|multiple definition")
_MISSING_HEADER = re.compile(r"(\S+): No such file|'([^']+)' file not found")
_MISSING_NAME = re.compile(
    r"(?:no member named|no template named|no type named|unknown type name|use of undeclared identifier) '([^']+)'"
    r"|no arguments to '([^']+)' that depend"
    r"|'([^']+)'(?: in [^']*'[^']*'(?: \{aka '[^']*'\})?)? (?:was not declared|is not a member|has not been declared"
    r"|does not name)"
)
_OTHER_FORM = re.compile(r"no matching (?:member )?function for call to '(?:[^(']*::)?(\w+)")
_UNDEFINED = re.compile(r"undefined reference to `([^\n]+)'|undefined symbol: ([^\n]+)")  # GNU's linker, and LLVM's
_WITH = "If a library of yours has {}, name its folder with --with."
_MOST_NAMES = 40


def undefined_symbols(log: str) -> list[str]:
    return _found(_UNDEFINED, log)


def lacks_a_header(log: str) -> bool:
    return bool(_MISSING_HEADER.search(log))


def explained(log: str, ours: Path, headers: Sequence[str] = ()) -> str:
    """The first error, and then all that is missing. `headers` are those that the compiler would miss next.

    The author's line is shown too if the error arose inside our headers, which lie under `ours`.
    """
    lines = log.splitlines()
    first = next((k for k, line in enumerate(lines) if _ERROR.search(line)), 0)
    error = lines[first] if lines else "the compiler failed"
    callers = [line for line in lines[:first] if "required from" in line and not line.startswith(str(ours))]
    shown = [*(callers[:1] if error.startswith(str(ours)) else []), error[:400]]
    shown += [line for line in lines[first + 1 : first + 3] if re.match(r"\s+\d* \|", line)]
    causes = "\n".join(line[found.start() :] for line in lines if (found := _ERROR.search(line)))

    if absent := list(dict.fromkeys([*_found(_MISSING_HEADER, causes), *headers])):
        if any("gtest" in name for name in absent):
            shown.append("A unit test needs GoogleTest. Install it, such as with `apt-get install libgtest-dev`.")
        else:
            shown.append(f"Not found: {_listed(absent)}. {_WITH.format('a header')}")
    if names := _found(_MISSING_NAME, causes):
        shown.append(f"Either a mistake, or unsupported by the simulator: {_listed(names)}.")
    if forms := _found(_OTHER_FORM, causes):
        shown.append(f"Either a mistake, or unsupported by the simulator as it is called here: {_listed(forms)}.")
    if symbols := [symbol.partition("(")[0] for symbol in undefined_symbols(causes)]:
        shown.append(f"No source defines {_listed(list(dict.fromkeys(symbols)))}. {_WITH.format('the source')}")
    if "internal compiler error" in log:
        shown.append("The compiler itself crashed. Name another in CXX, such as with CXX=clang++.")
    return "the code does not compile:\n" + "\n".join(shown)


def _found(pattern: re.Pattern[str], text: str) -> list[str]:
    return list(dict.fromkeys(next(filter(None, match.groups())) for match in pattern.finditer(text)))


def _listed(names: Sequence[str]) -> str:
    more = [f"{len(names) - _MOST_NAMES} more"] if len(names) > _MOST_NAMES else []
    return listing([*names[:_MOST_NAMES], *more], "and")
