"""What an author declares for `check` in a folder's `tests/assets/check.yaml`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from opwright.check import tables
from opwright.errors import ArgumentError, brief

FILE = "tests/assets/check.yaml"
_VERSION = "1"


@dataclass(frozen=True)
class Declarations:
    limits: Sequence[str] = ()  # as for --limit
    like: Mapping[str, str] = field(default_factory=dict)  # as for --like
    updates: Sequence[str] = ()  # as for --updates


def read(path: Path) -> Declarations:
    if not path.is_file():
        return Declarations()

    def refusal(reason: str) -> ArgumentError:
        return ArgumentError(f"{path} {reason}. Give it `version: 1`, and any of `limits`, `like` and `updates`.")

    content = tables.read_yaml(path)
    if not isinstance(content, dict):
        raise refusal("has no keys")
    if unknown := content.keys() - {"version", "limits", "like", "updates"}:
        raise refusal(f"has the key {brief(min(unknown))}")
    if content.get("version") != _VERSION:
        raise refusal(f"has the version {content['version']}" if "version" in content else "has no version")

    def texts(key: str) -> list[str]:
        found = content.get(key) or []
        items = found if isinstance(found, list) else [found]
        if not all(isinstance(item, str) for item in items):
            raise refusal(f"has the {key} {brief(found)}")
        return items

    like = content.get("like") or {}
    if not isinstance(like, dict) or not all(isinstance(text, str) for text in like.values()):
        raise refusal(f"has {brief(like)} under like")
    return Declarations(texts("limits"), like, texts("updates"))
