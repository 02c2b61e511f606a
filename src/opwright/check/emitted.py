"""What a folder that Opwright emitted tells of its operator: the limits that it declared, and its formula."""

import ast
import importlib.util
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from opwright import dtypes
from opwright.backends.ascend.project import folder as records
from opwright.backends.ascend.project import markdown
from opwright.check.goldens import Facts, Golden, Precision
from opwright.dtypes import Array
from opwright.sim.definition import grouped

_SHAPE_RULES = re.compile(r"op_host/.*_(call\.h|shapes\.h|infershape\.cpp)")
_IN_INFERENCE = "fails in shape inference"
_REFUSE = re.compile(r"\bRefuse\([^;{]*;")
_TELLING = 16  # a shorter phrase could be part of any message
_REQUIREMENT = re.compile(r", but (.+) is required")


class EmittedLimits:
    """A refusal is the operator's own only if the files that state it are still as they were emitted."""

    def __init__(self, folder: Path) -> None:
        files = records.unchanged(folder)
        rules = {name: kept for name, kept in files.items() if _SHAPE_RULES.fullmatch(name)}
        self._has_shape_rules = all(rules.values())
        code = "".join((folder / name).read_text("utf-8") for name in rules if self._has_shape_rules)
        words = (text for call in _REFUSE.findall(code) for text in call.split('"')[1::2])
        self._phrases = [text for text in words if len(text) >= _TELLING]  # tiling applies these rules too
        self._is_unchanged = all(kept for name, kept in files.items() if name.startswith("op_host/"))
        documents = [folder / name for name, kept in files.items() if kept and name.endswith(".md")]
        self._documents = "\n".join(path.read_text("utf-8") for path in documents)  # they list the requirements

    def include(self, refusal: str) -> bool:
        if _IN_INFERENCE in refusal or any(phrase in refusal for phrase in self._phrases):
            return self._has_shape_rules
        requirement = _REQUIREMENT.search(refusal)
        if requirement is None:
            return False
        item = rf"^- \w+\W+{re.escape(markdown.text(requirement[1]))}\W$"  # a label and the text, in any language
        return self._is_unchanged or bool(re.search(item, self._documents, re.MULTILINE))


class EmittedGolden(Golden):
    """It takes only the operator's own dtypes. So further copies of its module are given other roundings."""

    is_operators_formula = True
    registered = True

    def __init__(self, golden: Golden) -> None:
        assert golden.module
        self._usual, self._exact, self._rewrite = golden, golden.module.exact, None
        single, exact = _copy(golden.module), _copy(golden.module)
        vars(single)["_widen"] = _to_single
        vars(exact)["_round"] = _without_floats(golden.module)
        self._copies = {Precision.SINGLE: single, Precision.EXACT: exact}

    def __call__(
        self,
        tensors: Mapping[str, Array | None],
        attributes: Mapping[str, Any],
        names: Sequence[str],
        precision: Precision,
        updates: Sequence[str] = (),
        facts: Facts | None = None,
    ) -> dict[str, Array]:
        if precision in self._copies:
            return _by_member(self._copies[precision].exact, tensors, attributes)
        found = self._usual(tensors, attributes, names, precision, (), facts)
        exact = _by_member(self._exact, tensors, attributes) if updates else {}
        for name in (name for name in updates if name in exact):
            found[name] = dtypes.convert(exact[name], np.asarray(tensors[name]).dtype)
        return found


def _by_member(
    exact: Callable[..., Mapping[str, Any]], tensors: Mapping[str, Array | None], attributes: Mapping[str, Any]
) -> dict[str, Array]:
    """The results of `exact`, which takes and gives whole lists, with a name for each member."""
    found: dict[str, Array] = {}
    for name, result in exact(*grouped(tensors).values(), **attributes).items():
        if isinstance(result, list):
            found |= {f"{name}.{place}": member for place, member in enumerate(result)}
        else:
            found[name] = result
    return found


def with_formula(golden: Golden) -> Golden:
    """The golden of an emitted folder, which is left as it is if Opwright did not write it."""
    is_emitted = golden.registered and all(hasattr(golden.module, name) for name in ("exact", "_widen", "_convert"))
    return EmittedGolden(golden) if is_emitted else golden


def written(golden_file: Path) -> list[str]:
    """The tensors that the operator writes, which are the keys of what `exact` returns."""
    try:
        statements = ast.parse(golden_file.read_bytes()).body
    except (OSError, SyntaxError):
        return []
    for statement in statements:
        match statement:
            case ast.FunctionDef(name="exact", body=[*_, ast.Return(value=ast.Dict(keys=keys))]):
                return [str(key.value) for key in keys if isinstance(key, ast.Constant)]
    return []


def _copy(module: ModuleType) -> ModuleType:
    spec = importlib.util.spec_from_file_location(module.__name__, module.__file__)
    assert spec and spec.loader
    copy = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(copy)
    return copy


def _to_single(values: Any) -> Array | None:
    if values is None:
        return None
    array = np.asarray(values)
    return array.astype(dtypes.widened(array.dtype))


def _without_floats(module: ModuleType) -> Callable[[Any, str], Any]:
    """The module's rounding, but only to integers."""

    def rounded(values: Any, dtype: str) -> Any:
        return np.asarray(values, float) if np.dtype(dtype) in dtypes.FLOATS else module._round(values, dtype)

    return rounded
