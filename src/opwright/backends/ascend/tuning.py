"""The choices of an emitted host that a user may fix, as `opwright tune` suggests."""

import dataclasses
import re
from collections.abc import Mapping
from dataclasses import dataclass

from opwright.chips import Chip
from opwright.errors import ArgumentError, ArgumentTypeError, brief, listing

_LEAST_UB_BYTES = 16 * 1024
_TILE_UNIT = 32  # whole fractals in any dtype
_MOST_TILE_LINES = 256


@dataclass(frozen=True)
class Tuning:
    """The choices that a user has fixed. None leaves a choice to the host."""

    cores: int | None = None  # the most vector cores
    ub_bytes: int | None = None  # the most that each uses for its tiles
    buffers: int = 2  # of each queue
    product_tile: tuple[int, int] | None = None  # the rows and columns of a product that a cube core takes at once


def tuning_from(given: Mapping[str, object], chip: Chip) -> Tuning:
    """Checks a user's choices. Each is a number or its text, and a product's tile is written as 128x256."""
    if not isinstance(given, Mapping):
        raise ArgumentTypeError(f"tuning is {brief(given)}. Pass a dict, such as {{'cores': 8}}.")
    names = [field.name for field in dataclasses.fields(Tuning)]
    if unknown := [name for name in given if name not in names]:
        raise ArgumentError(f"tuning names {brief(unknown[0])}. Name {listing(names)}.")

    def number(name: str, least: int, most: int) -> int | None:
        if name not in given:
            return None
        text = str(given[name])
        if not re.fullmatch(r"\d{1,9}", text) or not least <= int(text) <= most:
            raise ArgumentError(f"tuning: {name} is {brief(given[name])}. Give a whole number from {least} to {most}.")
        return int(text)

    tile = _product_tile(given["product_tile"], chip) if "product_tile" in given else None
    cores = number("cores", 1, chip.vector_cores)
    ub_bytes = number("ub_bytes", _LEAST_UB_BYTES, chip.ub_bytes)
    return Tuning(cores, ub_bytes, number("buffers", 1, 2) or 2, tile)


def choices(chip: Chip, *, has_products: bool) -> dict[str, list[str]]:
    """What is worth trying beside the host's own choices."""
    found = {
        "cores": [str(chip.vector_cores // share) for share in (2, 4, 8)],
        "ub_bytes": [str(chip.ub_bytes // share) for share in (2, 4, 8)],
        "buffers": ["1"],
    }
    if has_products:
        found["product_tile"] = ["64x128", "128x128", "128x256", "256x128"]
    return found


def _product_tile(value: object, chip: Chip) -> tuple[int, int]:
    parts = re.fullmatch(r"(\d{1,4})[xX×](\d{1,4})", str(value))
    rows, columns = map(int, parts.groups()) if parts else (0, 0)
    most_elements = chip.cube.l0c // 4
    sides = range(_TILE_UNIT, _MOST_TILE_LINES + 1, _TILE_UNIT)
    if rows not in sides or columns not in sides or rows * columns > most_elements:
        raise ArgumentError(
            f"tuning: product_tile is {brief(value)}. Give ROWSxCOLUMNS, such as 128x256. Each is a multiple of "
            f"{_TILE_UNIT} up to {_MOST_TILE_LINES}, and their product is at most {most_elements:,}."
        )
    return rows, columns
