"""Fits every polynomial of `opwright.ir.functions` and writes `coefficients.py`. Run it after adding a `Fit`."""

from pathlib import Path

import mpmath as mp

from opwright import dtypes
from opwright.ir.functions import coefficients
from opwright.ir.functions.polynomial import FITS, Fit

Column = list[mp.mpf]

GRID_POINTS = 1000
EXCHANGES = 8
HEADER = '''"""Written by `tools/fit_polynomials.py`: float32 then float64 coefficients, lowest power first."""

COEFFICIENTS: dict[str, tuple[tuple[float, ...], tuple[float, ...]]] = {
'''


def minimax(points: Column, wanted: Column, weights: Column, terms: int) -> Column:
    """Remez's exchange on a grid: the coefficients with the least largest weighted error."""
    count = terms + 1
    chosen = [round((len(points) - 1) * (place + 0.4) / count) for place in range(count)]
    for _ in range(EXCHANGES):
        rows = [[points[i] ** p for p in range(terms)] + [(-1) ** place / weights[i]] for place, i in enumerate(chosen)]
        *solution, _level = mp.lu_solve(mp.matrix(rows), mp.matrix([wanted[i] for i in chosen]))
        errors = weighted_errors(solution, points, wanted, weights)
        peaks = alternating_peaks(errors)
        while len(peaks) > count:
            peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
        if len(peaks) < count:
            break
        chosen = peaks
    return solution


def weighted_errors(found: Column, points: Column, wanted: Column, weights: Column) -> Column:
    rows = zip(points, wanted, weights, strict=True)
    return [weight * (value - mp.polyval(found[::-1], point)) for point, value, weight in rows]


def alternating_peaks(errors: Column) -> list[int]:
    """The place of the largest error in each run of one sign."""
    peaks = [0]
    for place, error in enumerate(errors):
        if (error > 0) != (errors[peaks[-1]] > 0):
            peaks.append(place)
        elif abs(error) > abs(errors[peaks[-1]]):
            peaks[-1] = place
    return peaks


def solve(fit: Fit, terms: int, dtype: dtypes.DType) -> tuple[list[float], float]:
    """The coefficients, rounded to `dtype`, and the relative error that they leave."""
    low, high = fit.interval
    xs = [low + (high - low) * (1 - mp.cospi((i + 0.5) / GRID_POINTS)) / 2 for i in range(GRID_POINTS)]
    points = [x * x if fit.even else x for x in xs]
    wanted = [(fit.target(mp, x) - fit.head(x)) / fit.scale(x) for x in xs]
    weights = [abs(fit.scale(x) / fit.target(mp, x)) for x in xs]
    found = [dtypes.convert(float(exact), dtype).item() for exact in minimax(points, wanted, weights, terms)]
    return found, float(max(map(abs, weighted_errors(found, points, wanted, weights))))


def source() -> str:
    """The text of `coefficients.py`."""
    lines = []
    for fit in FITS:
        lines.append(f'    "{fit.name}": (')
        for dtype, terms in zip((dtypes.float32, dtypes.float64), fit.terms, strict=True):
            with mp.workdps(50):
                found, error = solve(fit, terms, dtype)
            lines += [f"        (  # relative error {error:.1e}", *(f"            {c!r}," for c in found), "        ),"]
        lines.append("    ),")
    return HEADER + "\n".join(lines) + "\n}\n"


if __name__ == "__main__":
    Path(coefficients.__file__).write_text(source())
