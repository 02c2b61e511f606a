"""Checks the names that a prototype gives, and pairs them with the operator's own."""

import re
from collections.abc import Mapping, Sequence

from opwright.errors import ArgumentError, brief, listing

_NAME = re.compile(r"[A-Za-z](_?[A-Za-z0-9]){0,63}_?")


def checked_name(what: str, name: object) -> str:
    """`name`, if CANN can take it. `what` is the prototype's field, which a message blames."""
    is_op_type = what == "op_type"
    if not isinstance(name, str) or not _NAME.fullmatch(name) or (is_op_type and not name[0].isupper()):
        raise ArgumentError(
            f"{what}: {brief(name)} cannot be a name in CANN. Give one of up to 64 ASCII letters, digits and single "
            f"underscores, that begins with {'a capital letter' if is_op_type else 'a letter'}."
        )
    return name


def paired_names(what: str, given: Sequence[str] | Mapping[str, str] | None, own: Sequence[str]) -> dict[str, str]:
    """The operator's own name for each name in the prototype, in the prototype's order."""
    spelt = {name.replace(".", "_"): name for name in own}  # a list's member NAME.0 is NAME_0
    if len(spelt) < len(own):
        raise ArgumentError(f"two of the {what} {listing(list(own), 'and')} would have one name in CANN. Rename one.")
    listed = [given] if isinstance(given, str) else given
    names = [checked_name(what, name) for name in (spelt if listed is None else listed)]
    if isinstance(given, Mapping):
        pairs = dict(given)
    else:
        alike = {name.lower(): whole for name, whole in spelt.items()} | spelt
        matched = {name: alike.get(name) or alike.get(name.lower()) for name in names}
        rest = (name for name in own if name not in matched.values())
        pairs = {name: match or next(rest, "") for name, match in matched.items()}
    if len(names) != len(own) or set(pairs.values()) != set(own):
        raise ArgumentError(
            f"{what} is {brief(given)}, but the operator has {listing(list(own), 'and') or 'none'}. Name each once."
        )
    return pairs
