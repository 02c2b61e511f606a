"""Compiles an operator's C++ against our headers, by way of the disk cache."""

import functools
import hashlib
import os
import re
import subprocess
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from opwright import cache
from opwright.sim.build import compiler, compiler_errors, dependencies
from opwright.sim.build.dependencies import Dependencies
from opwright.sim.build.errors import BuildError
from opwright.sim.build.vendor_headers import CONTENTS, LAST_RESORT, VENDOR_HEADERS

HOME = Path(__file__).parents[1]
_COMMON_FLAGS = (
    "-std=c++17",
    "-w",
    "-fpermissive",
    "-fno-strict-aliasing",
    "-fwrapv",
    "-ffp-contract=off",
    "-fsigned-char",
)
# For a second try at what the vendor's Clang accepts. GCC 12 crashes if a class template passes its own static member
# for a template parameter that is a reference, and before C++20 it does not find `f<T>(x)` in the namespace of `x`.
_NEEDS_CXX20 = re.compile(r"internal compiler error|not declared in this scope; did you mean 'AscendC::Reg::")
_BY_VALUE = ("-std=c++20", "-DSIM_OPTIONS_BY_VALUE")
# Clang's precompiled header outlives the folder in which it was made. The cache's key does the validation.
_SELF_CONTAINED = ("-Xclang", "-fmodules-embed-all-files", "-fpch-instantiate-templates")
_UNVALIDATED = ("-Xclang", "-fno-validate-pch")
_QUOTED_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*"([^"\n]+)"', re.MULTILINE)
MOST_STEPS_UP = 8  # of an include that is found elsewhere, as in "../../sibling/header.h"
_FORWARDS = Path("forwards")
_locks: "weakref.WeakValueDictionary[str, threading.Lock]" = weakref.WeakValueDictionary()  # no thread builds twice
_workshop_lock = threading.Lock()


class CompilerError(BuildError):
    """`log` is what the compiler printed, and `headers` are all those that are missing."""

    def __init__(self, log: str, headers: Sequence[str] = ()) -> None:
        super().__init__(compiler_errors.explained(log, HOME, headers))
        self.log, self.headers = log, headers


@dataclass(frozen=True)
class Search:
    """Where the user's headers lie, and the user's macros."""

    folders: tuple[Path, ...] = ()
    elsewhere: tuple[tuple[str, Path], ...] = ()  # a name as it is included, and its file
    defines: str = ""
    blanked: tuple[tuple[str, str], ...] = ()  # a name of LAST_RESORT, and an absent header that its real file needs


@dataclass(frozen=True)
class Unit:
    """One translation unit: `text`, which includes the real sources."""

    text: str
    flags: tuple[str, ...] = ()
    search: Search = field(default_factory=Search)
    prelude: str = ""  # comes first and includes only our own headers, so it is compiled once for many units
    edits: tuple[Callable[[str], str], ...] = field(default=(), repr=False)  # of all the text, once it is preprocessed
    suffix: str = ""  # for the symbols that it defines, if another unit has the same sources under other macros

    def sources(self) -> list[Path]:
        """The user's files that `text` includes. One that is missing, or has errors, does not stop the search."""
        listed = self._cached("list", self._list)
        return [Path(file).resolve() for file in Dependencies.from_bytes(listed).files]

    def expanded(self) -> str:
        """`text` once it is preprocessed, with none of our own headers."""
        return self._cached("expand", self._expand).decode(errors="replace")

    def object_code(self) -> bytes:
        return self._cached("compile", self._compile)

    def recipe(self, action: str = "compile") -> str | None:
        """All that the result of `action` depends on, as far as its latest run shows. None before the first."""
        if stored := cache.load("sim", self._name(action)):
            return self._name(action) + Dependencies.from_bytes(stored).state()
        return None

    def _name(self, action: str) -> str:
        return f"{action} {compiler.version()} {_own_digest()} {self}"

    def _cached(self, action: str, make: Callable[[str], tuple[bytes, Dependencies]]) -> bytes:
        with _locks.setdefault(self._name(action), threading.Lock()):
            if (recipe := self.recipe(action)) and (stored := cache.load("sim", recipe)):
                return stored
            start = time.time()
            with tempfile.TemporaryDirectory() as scratch:
                made, needed = make(scratch)
            state = needed.state()
            if not needed.changed_since(start):
                cache.save("sim", self._name(action), needed.to_bytes())
                cache.save("sim", self._name(action) + state, made)
            return made

    def _list(self, scratch: str) -> tuple[bytes, Dependencies]:
        # Without the system's headers and ours, the preprocessor takes a hundredth of a second.
        log, missing = self._preprocess(scratch, "-nostdinc")
        needed = self._dependencies(log, scratch)
        folders = {*self.search.folders, *(Path(file).parent for file in needed.files)}
        needed.rivals.extend(sorted(str(folder / name) for folder in folders for name in missing))
        return needed.to_bytes(), needed

    def _expand(self, scratch: str) -> tuple[bytes, Dependencies]:
        done = compiler.run(
            [*_flags(()), *self._laid_out(scratch), "-H", "-E", "-P", "-o", "expanded", "unit.cpp"], scratch
        )
        _check(done, self._preprocess(scratch, *_flags(()))[1] if done.returncode else ())
        return Path(scratch, "expanded").read_bytes(), self._dependencies(done.stderr, scratch)

    def _preprocess(self, scratch: str, *flags: str) -> tuple[str, list[str]]:
        """What the compiler prints, and the headers that it misses."""
        done = compiler.run([*_COMMON_FLAGS, *flags, *self._laid_out(scratch), "-H", "-M", "-MG", "unit.cpp"], scratch)
        names = [name for name in done.stdout.split() if name.endswith((".h", ".hpp"))]
        return done.stderr, [name for name in names if name[0] != "/" and not Path(name).is_relative_to(_FORWARDS)]

    def _compile(self, scratch: str) -> tuple[bytes, Dependencies]:
        is_precompiled = self.prelude and not self.edits
        first, options = _precompiled(self.prelude, self.flags) if is_precompiled else (self.prelude, ())
        step = ("-E", "-o", "expanded") if self.edits else ("-c", *options)
        done = last = compiler.run(
            [*_flags(self.flags), *self._laid_out(scratch, first), "-H", *step, "unit.cpp"], scratch
        )
        if done.returncode and compiler_errors.lacks_a_header(done.stderr):
            _check(done, replace(self, text=self.prelude + self.text)._preprocess(scratch, *_flags(()))[1])
        if self.edits and not done.returncode:
            text = Path(scratch, "expanded").read_text(errors="surrogateescape")
            for edit in self.edits:
                text = edit(text)
            Path(scratch, "unit.ii").write_text(text, errors="surrogateescape")
            language = ("-x", "c++") if compiler.is_clang() else ()  # Zig's Clang does not know the suffix
            last = compiler.run([*_flags(self.flags), *language, "-c", "unit.ii", "-o", "unit.o"], scratch)
        if _NEEDS_CXX20.search(last.stderr) and _BY_VALUE[0] not in self.flags:
            return replace(self, flags=(*self.flags, *_BY_VALUE))._compile(scratch)
        _check(last, [absent for _, absent in self.search.blanked])
        code = Path(scratch, "unit.o").read_bytes()
        if self.suffix:
            from opwright.sim.build import symbols  # pyelftools takes a twentieth of a second to import

            code = symbols.with_suffix(code, self.suffix)
        return code, self._dependencies(done.stderr, scratch)

    def _laid_out(self, scratch: str, first: str = "") -> list[str]:
        """Writes unit.cpp, and a header that leads to each one elsewhere. Gives the flags that find them."""
        Path(scratch, "unit.cpp").write_text(first + self.search.defines + self.text)
        Path(scratch, forwards := _FORWARDS.joinpath(*["up"] * MOST_STEPS_UP)).mkdir(parents=True, exist_ok=True)
        for name, header in self.search.elsewhere:
            (path := Path(scratch, forwards, name)).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(include(header))
        folders = *self.search.folders, forwards, _workshop() / "last"
        ahead = [f"-I{_workshop() / place}" for place in ("vendor", *(_alone(name) for name, _ in self.search.blanked))]
        return [*ahead, *(word for folder in folders for word in ("-idirafter", str(folder)))]

    def _dependencies(self, log: str, scratch: str) -> Dependencies:
        log = log.replace(f"{Path(scratch).resolve()}/", "")  # GCC gives a forward's whole path if that is shorter
        ours = [HOME, _workshop() / "vendor", _workshop() / "last", _workshop()]
        return dependencies.from_log(log, self.search.folders, ours)


def program(units: Sequence[Unit], meanwhile: Sequence[Unit] = (), libraries: Sequence[str] = ()) -> bytes:
    """An executable. If it must be built, the units `meanwhile` are compiled alongside, for a later one."""
    recipes = [unit.recipe() for unit in units]
    if all(recipes) and (stored := cache.load("sim", repr([libraries, recipes]))):
        return stored
    with ThreadPoolExecutor(os.cpu_count()) as pool, tempfile.TemporaryDirectory() as scratch:
        jobs = [pool.submit(unit.object_code) for unit in (*meanwhile, *units)]
        if failures := [error for job in jobs if isinstance(error := job.exception(), CompilerError)]:
            raise CompilerError("\n".join(e.log for e in failures), [name for e in failures for name in e.headers])
        objects = [job.result() for job in jobs][len(meanwhile) :]
        for number, code in enumerate(objects):
            Path(scratch, f"{number}.o").write_bytes(code)
        _check(compiler.run([*(f"{number}.o" for number in range(len(objects))), *libraries, "-o", "program"], scratch))
        linked = Path(scratch, "program").read_bytes()
    recipes = [unit.recipe() for unit in units]
    if all(recipe and cache.load("sim", recipe) == code for recipe, code in zip(recipes, objects, strict=True)):
        cache.save("sim", repr([libraries, recipes]), linked)  # no source has changed meanwhile
    return linked


def include(path: Path) -> str:
    if re.search(r'["\n\r]', str(path)):
        raise BuildError(f"C++ cannot include {str(path)!r}. Move it to a path with no quote or line break.")
    return f'#include "{path}"\n'


def in_place_of(file: Path, text: str) -> str:
    """`text`, under the name and the line numbers of `file`. As in that file, a header beside it comes first."""

    def with_whole_path(directive: re.Match[str]) -> str:
        header = file.parent / directive[1]
        return include(header).rstrip() if header.is_file() else directive[0]

    text = _QUOTED_INCLUDE.sub(with_whole_path, text)
    name = include(file).removeprefix("#include ").replace("\\", "\\\\")  # #line takes a string, with escapes
    return f"#line 1 {name}{text}\n"


def runtime(*names: str) -> Unit:
    return Unit("".join(include(HOME / "runtime" / name) for name in names))


def _flags(own: Sequence[str]) -> list[str]:
    # Clang would otherwise not describe the fields of a tiling struct that the kernel never constructs.
    for_clang = ["-fstandalone-debug"] if compiler.is_clang() else []
    return [*_COMMON_FLAGS, *for_clang, *own, f"-I{HOME / 'include'}"]


def _workshop() -> Path:
    """This process's folder of stand-in headers and precompiled ones."""
    with _workshop_lock:
        return Path(_new_workshop(os.getpid()).name).resolve()


@functools.cache
def _new_workshop(process: int) -> "tempfile.TemporaryDirectory[str]":
    folder = tempfile.TemporaryDirectory(prefix="opwright-")  # which Python removes at exit
    places = {"vendor": VENDOR_HEADERS, "last": LAST_RESORT} | {_alone(name): [name] for name in LAST_RESORT}
    for place, names in places.items():
        for name in names:  # ours are included first, so most of these need only exist
            path = Path(folder.name, place, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(CONTENTS.get(name, ""))
    return folder


def _alone(name: str) -> str:
    """The workshop's folder that holds only this stand-in."""
    return f"last{LAST_RESORT.index(name)}"


def _precompiled(prelude: str, flags: Sequence[str]) -> tuple[str, tuple[str, ...]]:
    """The text and the options that stand for `prelude`. GCC finds a header's compiled form beside it."""
    recipe = f"precompile {compiler.version()} {_own_digest()} {HOME} {flags} {prelude}"
    header = _workshop() / f"{hashlib.sha256(recipe.encode()).hexdigest()}.h"
    compiled, is_clang = header.with_suffix(".h.gch"), compiler.is_clang()

    def make() -> bytes:
        with tempfile.TemporaryDirectory() as scratch:
            own_flags = _SELF_CONTAINED if is_clang else ()
            _check(compiler.run([*_flags(flags), *own_flags, "-x", "c++-header", str(header), "-o", "out"], scratch))
            return Path(scratch, "out").read_bytes()

    with _locks.setdefault(recipe, threading.Lock()):
        if not compiled.exists():
            header.write_text(prelude)
            compiled.write_bytes(cache.fetch("sim", recipe, make))
    return ("", ("-include-pch", str(compiled), *_UNVALIDATED)) if is_clang else (include(header), ())


def _check(done: subprocess.CompletedProcess[str], headers: Sequence[str] = ()) -> None:
    if done.returncode:
        raise CompilerError(dependencies.messages(done.stderr).encode(errors="replace").decode(), headers)


@functools.cache
def _own_digest() -> str:
    paths = sorted(path for path in HOME.rglob("*") if path.suffix in (".h", ".cpp", ".py"))
    return hashlib.sha256(b"".join(hashlib.sha256(path.read_bytes()).digest() for path in paths)).hexdigest()
