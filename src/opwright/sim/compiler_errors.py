"""Turns what the compiler prints into a short message."""

import re
from pathlib import Path

_MISSING = [
    r"(\S+): No such file",
    r"no member named '([^']+)'",
    r"no matching function for call to '([^(']+)",
    r"'([^']+)'(?: in [^']*'[^']*')? (?:was not declared|is not a member|has not been declared|does not name)",
]
_UNMODELLED = {
    r"atvoss": "ATVOSS",
    r"simt|Simt": "SIMT",
    r"MicroAPI|'Reg'|RegTensor|__VEC_SCOPE__": "the 950's register API",
    r"[Mm]atmul|Mmad|TCubeTiling": "the cube unit",
}


def explained(log: str, ours: Path) -> str:
    """The first error, with the author's line if it arose inside our headers, which lie under `ours`."""
    lines = log.splitlines()
    first = next((k for k, line in enumerate(lines) if re.search(r"error|undefined reference", line)), 0)
    error = lines[first] if lines else "the compiler failed"
    callers = [line for line in lines[:first] if "required from" in line and not line.startswith(str(ours))]
    shown = [*(callers[:1] if error.startswith(str(ours)) else []), error[:400]]
    shown += [line for line in lines[first + 1 : first + 3] if re.match(r"\s+\d* \|", line)]
    cause = error.partition("error")[2]
    if "gtest" in cause and "No such file" in cause:
        shown.append("A unit test needs GoogleTest. Install it, such as with `apt-get install libgtest-dev`.")
    elif part := next((name for pattern, name in _UNMODELLED.items() if re.search(pattern, cause)), None):
        shown.append(f"This is part of {part}, which the simulator does not model.")
    elif missing := next(filter(None, (re.search(pattern, cause) for pattern in _MISSING)), None):
        shown.append(f"{missing[1]}, as it is used here, is either a mistake or unsupported by the simulator.")
    return "the code does not compile:\n" + "\n".join(shown)
