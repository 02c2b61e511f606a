"""Finds and runs the C++ compiler."""

import functools
import importlib.util
import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from opwright.sim.build.errors import BuildError

_SECONDS = 900  # Zig builds its C++ library in the first link, which takes minutes on a busy machine
_SYSTEM_COMPILERS = "c++", "g++", "clang++"
# Zig's defaults differ from Clang's: it adds debugging information and traps for undefined behaviour, turns `assert`
# off when it optimises, and builds for this very processor.
_ZIG_OPTIONS = ("c++", "-g0", "-fno-sanitize=undefined", "-UNDEBUG", "-mcpu=baseline")


def run(arguments: Sequence[str], folder: str | None = None) -> subprocess.CompletedProcess[str]:
    program, *options = command()
    environment = os.environ | {"LC_ALL": "C"}
    if folder:
        environment["ZIG_LOCAL_CACHE_DIR"] = folder  # for an object from its cache, Zig would list no headers
    try:
        return subprocess.run(
            [program, *options, *arguments],
            cwd=folder,
            env=environment,
            capture_output=True,
            errors="surrogateescape",  # which keeps a path's bytes
            timeout=_SECONDS,
        )
    except OSError as error:
        raise BuildError(
            f"the simulator needs a C++17 compiler, and {program!r} cannot be run: {error.strerror}. "
            "Install one with `apt-get install g++` or `pip install ziglang`, or set CXX."
        ) from None
    except subprocess.TimeoutExpired:
        raise BuildError(f"{program} did not finish in {_SECONDS} s.") from None


def command() -> tuple[str, ...]:
    """The compiler that CXX names, or else the system's, or else the Clang in the package ziglang."""
    return _command(os.environ.get("CXX", ""), os.environ.get("PATH"))


@functools.cache
def _command(named: str, path: str | None) -> tuple[str, ...]:
    if named.strip():
        try:
            program, *options = shlex.split(named)
        except ValueError as error:
            raise BuildError(f"CXX is {named!r}, which is no command: {error}. Set it to one, such as g++.") from None
        return str(Path(program).absolute()) if os.sep in program else program, *options  # builds run in other folders
    for program in _SYSTEM_COMPILERS:
        if shutil.which(program, path=path):
            return (program,)
    if (zig := importlib.util.find_spec("ziglang")) and zig.origin:
        return str(Path(zig.origin).with_name("zig")), *_ZIG_OPTIONS
    return _SYSTEM_COMPILERS[:1]


def version() -> str:
    """With the variables that add to the compiler's search for headers."""
    return _version(command(), *(os.environ.get(name, "") for name in ("CPATH", "CPLUS_INCLUDE_PATH")))


def is_zig() -> bool:
    return command()[1:] == _ZIG_OPTIONS


def is_clang() -> bool:
    return "clang version" in version()


@functools.cache
def _version(*settings: object) -> str:
    done = run(["--version"])
    if done.returncode:
        raise BuildError(f"`{shlex.join(command())} --version` fails: {done.stderr.strip()}")
    return repr(settings) + done.stdout
