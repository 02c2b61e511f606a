"""Reads tables and YAML as people save them, and the Python or JSON literals in a table's cells."""

import ast
import csv
import io
import math
import re
import unicodedata
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from opwright.errors import ArgumentError, brief
from opwright.spelling import plain

LABELS = "testcasename", "caseid", "id"  # the columns that name a case

_ENCODINGS = ["utf_8", "utf_16", "gb18030"]
_SHAPE = re.compile(r"[\[(]\s*[\[(]|\[\s*\d[\d,\s]*\]|\(\s*\d+\s*,[\d,\s]*\)")
_MOST_BYTES, _MOST_CELL = 2**26, 2**16
_WORDS = {
    "none": None,
    "null": None,
    "true": True,
    "false": False,
    "nan": math.nan,
    "inf": math.inf,
    "infinity": math.inf,
}
_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d\u2212", "''\"\"-")


Rows = Sequence[tuple[int, list[str]]]  # each with its line


@dataclass(frozen=True)
class Record:
    place: str  # its line, and its sheet if there are several
    cells: Mapping[str, str]  # by `plain` column names
    is_commented_out: bool = False


@dataclass(frozen=True)
class Sheet:
    name: str  # empty unless the file has several
    records: Sequence[Record] | None  # None if it has rows of cells, but no header


def read_bytes(path: Path) -> bytes:
    try:
        with path.expanduser().open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise ArgumentError(f"cannot read {path}: {error.strerror}. Give the path of a file.") from None
    if len(content) > _MOST_BYTES:
        raise ArgumentError(f"{path} is larger than 64 MiB. Split it.")
    return content


def text_of(path: Path, content: bytes) -> str:
    import charset_normalizer

    found = charset_normalizer.from_bytes(content, threshold=math.inf, cp_isolation=_ENCODINGS).best()
    if found is None:
        raise ArgumentError(f"{path} is not text in UTF-8, UTF-16 or GBK. Save it as UTF-8.")
    return str(found)


def read_yaml(path: Path) -> Any:
    """Every plain value is text, since YAML would take 1:2 for a time and 1e-3 for a word."""
    import yaml

    try:
        return yaml.load(text_of(path, read_bytes(path)), yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ArgumentError(f"{path}{line} is not YAML: {error.problem}. Mend it.") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise ArgumentError(f"{path} is not YAML: {str(error).splitlines()[0]}. Mend it.") from None


def sheets(path: Path, content: bytes, is_header: Callable[[set[str]], bool]) -> list[Sheet]:
    """Each sheet of a workbook that holds a table. A text file is one sheet."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        readings = (_records(path, "", rows, is_header) for rows in _readings(text_of(path, content)))
        return [Sheet("", next((records for records in readings if records is not None), None))]
    tabled = {name: rows for name, rows in _worksheets(path, content) if any(sum(map(bool, r)) > 1 for _, r in rows)}
    labels = {name: f"sheet {name}" if len(tabled) > 1 else "" for name in tabled}
    return [Sheet(labels[name], _records(path, labels[name], rows, is_header)) for name, rows in tabled.items()]


def _records(path: Path, sheet: str, rows: Rows, is_header: Callable[[set[str]], bool]) -> list[Record] | None:
    """The rows below the header. It is None if there is no header."""
    header: list[str] = []
    found = []
    for line, row in rows:
        place = f"{sheet}, line {line}" if sheet else f"line {line}"
        cells = [unicodedata.normalize("NFKC", cell).strip() for cell in row]
        if is_header({*map(plain, cells)}):
            header = list(map(plain, cells))
            if twice := [name for name in header if name and header.count(name) > 1]:
                raise ArgumentError(f"{path}, {place}: there are two columns {twice[0]}. Keep one.")
        elif header and any(cells) and not _is_remark(cells):
            is_label = header[0] in LABELS and re.fullmatch(r"#\d+", cells[0])
            named = dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))
            named |= {name: cell.strip() for name, cell in zip(header, row, strict=False) if name in LABELS}
            found.append(Record(place, named, cells[0].startswith("#") and not is_label))
    return found if header else None


def _is_remark(cells: Sequence[str]) -> bool:
    """A title or a comment. One cell with a shape in it is a case whose columns were lost."""
    has_shape = any(_SHAPE.search(cell) for cell in cells)
    return not has_shape and (sum(map(bool, cells)) == 1 or (cells[0].startswith("#") and not cells[0][1:].isdigit()))


def literal(text: str) -> Any:
    """A cell's value. Tuples become lists, a bare word is text, and an empty cell is None."""
    try:
        if len(text) > _MOST_CELL:
            raise ValueError
        return _value(ast.parse(text.translate(_QUOTES).replace("(,)", "()").strip() or "None", mode="eval").body)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise ValueError(f"{brief(text)} is not a Python or JSON literal of at most 65,536 characters") from None


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(value=None | bool() | int() | float() | str() as value):
            return value
        case ast.Name(id=word):
            return _WORDS.get(word.lower(), word)
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_value(item) for item in items]
        case ast.Dict(keys=keys, values=values):
            return {_value(key): _value(value) for key, value in zip(keys, values, strict=True)}
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            return -_value(operand) if isinstance(sign, ast.USub) else +_value(operand)
        case ast.Call(func=ast.Name(id="float"), args=[argument]):
            return float(_value(argument))
    raise ValueError


def _readings(text: str) -> Iterator[Rows]:
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        try:
            yield [(reader.line_num, row) for row in reader]
        except csv.Error:
            continue


def _worksheets(path: Path, content: bytes) -> Iterator[tuple[str, Rows]]:
    import openpyxl

    if sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist()) > _MOST_BYTES:
        raise ArgumentError(f"{path} unpacks to more than 64 MiB. Split it.")
    try:
        for sheet in openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # some programs save wrong ones, which would cut rows off
            rows = sheet.iter_rows(values_only=True)
            yield sheet.title, list(enumerate((["" if cell is None else str(cell) for cell in row] for row in rows), 1))
    except Exception as error:  # openpyxl raises many kinds
        raise ArgumentError(f"{path} is not a workbook that can be read ({error}). Save it as CSV.") from None
