"""The user's own trees of code around an operator: its repository, and any libraries. Nothing in them is copied."""

import functools
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from opwright.chips import Chip
from opwright.errors import ArgumentError, ArgumentTypeError, brief
from opwright.sim.build.folder import is_for
from opwright.sim.build.toolchain import MOST_STEPS_UP, Search
from opwright.sim.build.vendor_headers import LAST_RESORT, VENDOR_HEADERS

Libraries = Sequence[str | os.PathLike[str]]

_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*["<]([\w./+-]+\.\w+)[">]', re.MULTILINE)
_SUFFIXES = (".h", ".hpp", ".inc", ".cc", ".cpp")
_NOT_SOURCES = {"build", "build_out", "docs", "example", "examples", "node_modules", "stub", "test", "tests"}
_INSTALLED_AWAY = "op_kernel"  # the vendor's build installs what is in this folder under the operator's own name
_MOST_LEVELS = 4
_MOST_ENTRIES = 1_000_000
_OURS = {os.path.normpath(name) for name in VENDOR_HEADERS}


class SourceTrees:
    """Finds what the sources in `folder` include or call. `defines` are macros for all of them."""

    def __init__(self, folder: Path, libraries: Libraries = (), defines: Mapping[str, object] | None = None) -> None:
        if isinstance(libraries, str | os.PathLike):
            raise ArgumentTypeError(f"libraries is {brief(libraries)}. Pass a list of folders.")
        self.folder = folder = folder.resolve()
        self._roots = [_repository(folder), *map(_library, libraries)]
        self._defines = "".join(_macro_definition(*pair) for pair in (defines or {}).items())
        self._searches: dict[tuple[Path, ...], Search] = {}

    def search(self, source: Path, *more: Path) -> Search:
        """Where the includes of `source` lie. In the vendor's repositories, some start from the repository's root."""
        key = (source, *more)
        if key not in self._searches:
            folder = self.folder
            own, roots = [], []
            if (folder / "op_kernel").is_dir():
                own = [folder / "op_kernel", folder / "op_host", folder]
                roots = [place for root in folder.parents[:3] for place in (root, root / "common" / "inc")]
            folders = tuple(dict.fromkeys([source.parent, *own, *roots, *more]))
            self._searches[key] = self._followed(source, folders)
        return self._searches[key]

    def is_in_a_library(self, file: Path) -> bool:
        own, *libraries = self._roots
        return not file.is_relative_to(own) and any(map(file.is_relative_to, libraries))

    def defining_sources(self, symbols: Collection[str], headers: Collection[Path], chip: Chip) -> list[Path]:
        """The source that defines each symbol. One that is named after one of `headers`, or lies near one, is first.

        `headers` are all the files of the build so far, which are known not to define the symbols.
        """
        stems = {header.stem for header in headers}
        folders = {header.parent for header in headers}
        nearness = functools.cache(lambda folder: max((_common_depth(folder, other) for other in folders), default=0))
        sources = [path for paths in self._files.values() for path in paths if path.suffix in (".cpp", ".cc")]
        sources = [path for path in sources if _INSTALLED_AWAY not in path.parts and path not in headers]

        def distance(path: Path) -> tuple[object, ...]:
            """A library keeps a header's source far from it. In a repository, a far namesake is another operator's."""
            is_named = path.stem in stems
            is_the_librarys = is_named and self.is_in_a_library(path)
            return not is_for(path, chip), not is_the_librarys, -nearness(path.parent), not is_named, path

        sources.sort(key=distance)
        text_of = functools.cache(Path.read_bytes)

        def definer(symbol: str) -> Path | None:
            patterns = _definition_patterns(symbol)
            return next((path for path in sources if all(each.search(text_of(path)) for each in patterns)), None)

        return list(dict.fromkeys(filter(None, map(definer, symbols))))

    def registering_sources(self, op_type: str, chip: Chip) -> list[Path]:
        """The sources that register an operator's tiling and inference in another folder, which serves several."""
        name = re.escape(op_type).encode()
        sources = [path for paths in self._files.values() for path in paths if path.suffix == ".cpp"]
        sources = sorted(path for path in sources if "op_host" in path.parts and is_for(path, chip))

        def having(macro: bytes, among: Sequence[Path]) -> list[Path]:
            pattern = re.compile(rb"^[ \t]*(?:%s)\(\s*%s\s*[,)]" % (macro, name), re.MULTILINE)
            return [path for path in among if pattern.search(path.read_bytes())]

        def home(path: Path) -> Path:
            return next(place for place in path.parents if place.name == "op_host")

        found = having(rb"OP_ADD|IMPL_OP\w*|REGISTER_\w*TILING_TEMPLATE\w*", sources)
        namesakes = set(map(home, having(b"OP_ADD", found)))
        homes = [home(path) for path in having(b"IMPL_OP_OPTILING", found) if home(path) not in namesakes]
        nearest = max(homes, key=lambda place: _common_depth(place, self.folder), default=None)
        return [path for path in found if home(path) == nearest]

    def _followed(self, source: Path, folders: tuple[Path, ...]) -> Search:
        """Follows the includes of `source`. Some may be under a false #if, which does no harm."""
        elsewhere: dict[str, Path] = {}
        blanked: dict[str, str] = {}
        seen = {source}
        waiting = [source] if source.is_file() else []
        while waiting:
            includer = waiting.pop()
            for name in _included(includer):
                near = _in_reach(name, includer, folders)
                header = near or elsewhere.get(name) or self._nearest(name, includer)
                if not header:
                    continue
                if name in LAST_RESORT and (absent := self._absent_from(header, folders)):
                    blanked[name] = absent
                    continue
                if not near:
                    elsewhere[name] = header
                header = header.resolve()
                if header not in seen:
                    seen.add(header)
                    waiting.append(header)
        return Search(folders, tuple(elsewhere.items()), self._defines, tuple(blanked.items()))

    def _absent_from(self, header: Path, folders: Sequence[Path]) -> str | None:
        """The first include of `header` that nothing provides."""
        for name in _included(header):
            is_provided = name in _OURS or name in LAST_RESORT or _is_the_systems(name)
            if not (is_provided or _in_reach(name, header, folders) or self._nearest(name, header)):
                return name
        return None

    def _nearest(self, name: str, includer: Path) -> Path | None:
        """A file whose path ends in `name`, as it is or as it is installed."""
        parts = PurePosixPath(os.path.normpath(name)).parts
        if parts[0] == "/" or parts.count("..") > MOST_STEPS_UP or name in _OURS or _is_the_systems(name):
            return None
        ending = parts[parts.count("..") :]

        def fits(path: Path) -> bool:
            installed = tuple(part for part in path.parts if part != _INSTALLED_AWAY)
            is_ours = PurePosixPath(*path.parts[-3:]).as_posix() in _OURS  # the toolkit's own, under a shorter name
            return ending in (path.parts[-len(ending) :], installed[-len(ending) :]) and not is_ours

        def distance(path: Path) -> tuple[int, ...]:
            """The includer's own tree comes first, and then the others in their order."""
            place, root = next((k, root) for k, root in enumerate(self._roots) if path.is_relative_to(root))
            return -_common_depth(path, includer) if includer.is_relative_to(root) else 0, place, len(path.parts)

        return min(sorted(filter(fits, self._files.get(ending[-1], ()))), key=distance, default=None)

    @functools.cached_property
    def _files(self) -> Mapping[str, list[Path]]:
        """The C++ files of all the trees, by their names."""
        found: dict[str, list[Path]] = {}
        for path in dict.fromkeys(path for root in self._roots for path in _code_under(root)):
            found.setdefault(path.name, []).append(path)
        return found


def _included(source: Path) -> Iterator[str]:
    return map(os.fsdecode, _INCLUDE.findall(source.read_bytes()))


def _in_reach(name: str, includer: Path, folders: Sequence[Path]) -> Path | None:
    """The header that the compiler finds with no help."""
    places = [includer.parent] if name in _OURS else [includer.parent, *folders]
    return next((place / name for place in places if (place / name).is_file()), None)


def _repository(folder: Path) -> Path:
    """The nearest folder above that Git keeps, or else the outermost that CMake builds, or else the folder itself."""
    above = [folder, *folder.parents[:_MOST_LEVELS]]
    built = [place for place in above if (place / "CMakeLists.txt").is_file()]
    return next((place for place in above if (place / ".git").exists()), built[-1] if built else folder)


def _library(given: str | os.PathLike[str]) -> Path:
    if not (path := Path(given).expanduser()).is_dir():
        raise ArgumentError(f"the library {os.fspath(given)!r} is not a folder. Pass the root of a tree of C++.")
    return path.resolve()


def _macro_definition(name: str, value: object) -> str:
    text = str(int(value) if isinstance(value, bool) else value)
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or re.search(r"[\r\n]|\\\s*$|/\*", text):
        raise ArgumentError(f"the macro {brief(name)} is {brief(value)}. Give a C++ name, and a value on one line.")
    return f"#define {name} {text}\n"


def _code_under(root: Path) -> Iterator[Path]:
    entries = 0
    for place, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name[0] != "." and name not in _NOT_SOURCES]
        entries += len(folders) + len(names)
        if entries > _MOST_ENTRIES:
            raise ArgumentError(f"{root} holds more than {_MOST_ENTRIES:,} files. Pass, or work in, a smaller tree.")
        yield from (Path(place, name) for name in names if name.endswith(_SUFFIXES))


def _is_the_systems(name: str) -> bool:
    return name.startswith("sys/") or Path("/usr/include", name).is_file()


def _common_depth(path: Path, other: Path) -> int:
    return len(os.path.commonprefix([path.parts, other.parts]))


def _definition_patterns(symbol: str) -> list[re.Pattern[bytes]]:
    """The patterns that a source matches if it defines a symbol, which is spelled as in the linker's messages."""
    if table := re.match(r"(?:vtable|typeinfo) for .*?(\w+)$", symbol):
        return [re.compile(rb"\b%s::~?\w+\s*\([^;]*?\)[^;()]*\{" % table[1].encode())]
    name, is_function, _ = re.sub(r"\[abi:\w+\]", "", symbol).partition("(")
    while (plain := re.sub(r"<[^<>]*>", "", name)) != name:
        name = plain
    *scopes, own = name.split()[-1].split("::")
    result = rb"(?:[\w:<>,*&]+[ \t]+)*[*&]?"
    scope = re.escape("".join(scopes[-1:]) or own).encode()
    # A call has more before it, and the linker does not see what is static.
    start = rb"^(?![ \t]*static\b)(?:[ \t]*%s(?:\w+::)*%s(?:<[^;{}]*?>)?::|%s)" % (result, scope, result)
    rest = rb"\s*\([^;{}]*\)[\s\w]*[{:]" if is_function else rb"\s*[=\[{]"
    own_name = re.escape(own).encode()
    in_scope = rb"namespace\s+(?:\w+::)*%s\s*\{|\b%s(?:<[^;{}]*?>)?::%s" % (scope, scope, own_name) if scopes else b""
    return [re.compile(own_name), re.compile(in_scope), re.compile(start + own_name + rest, re.MULTILINE)]
