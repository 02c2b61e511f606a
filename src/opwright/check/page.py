"""A report as one HTML page that needs nothing else. Its charts are SVG."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jinja2

from opwright.check import formats
from opwright.check.acceptance import Report
from opwright.sim.timing.log import CUBE, FIX, MTE1, MTE2, MTE3, PIPES, SCALAR, VECTOR

Point = tuple[float, float]

_LEFT, _RIGHT, _TOP, _BOTTOM = 64, 520, 12, 250  # of a chart's plot
_TIMELINE_LEFT, _TIMELINE_WIDTH = 64, 1020
_MOST_SPANS, _MOST_POINTS, _TIMELINE_ELEMENTS = 3000, 1500, 2**22


@dataclass(frozen=True)
class _Axis:
    place: Callable[[float], float]
    ticks: list[tuple[float, str]]


def page(report: Report) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("opwright.check", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html.j2").render(
        report=report,
        formats=formats,
        errors=_errors(report),
        times=_times(report),
        timeline=_timeline(report),
        plot={"left": _LEFT, "right": _RIGHT, "top": _TOP, "bottom": _BOTTOM},
    )


def _errors(report: Report) -> dict[str, Any] | None:
    series: dict[str, list[Point]] = {}
    for verdict in report.verdicts:
        series.setdefault(verdict.case.dtypes, []).extend(verdict.points)
    for name, points in series.items():
        by_error = sorted(set(points), key=lambda point: -point[1])
        series[name] = by_error[:100] + by_error[100 :: len(by_error) * len(series) // _MOST_POINTS + 1]
    return _chart(series, _signed_axis, lambda values, start, end: _log_axis(values, start, end, least=0.1))


def _times(report: Report) -> dict[str, Any] | None:
    series: dict[str, list[Point]] = {}
    for time in report.times:
        figures = {
            "predicted": time.predicted and time.predicted.microseconds,
            "CPU": time.cpu_us,
            "card": time.card_us,
        }
        for source, value in figures.items():
            if value and time.case.size:
                series.setdefault(f"{time.case.dtypes} ({source})", []).append((time.case.size, value))
    return _chart({name: sorted(points) for name, points in series.items()}, _log_axis, _log_axis)


def _chart(
    series: Mapping[str, Sequence[Point]], *axes: Callable[[list[float], float, float], _Axis]
) -> dict[str, Any] | None:
    if not (points := [point for each in series.values() for point in each]):
        return None
    x, y = axes[0]([p[0] for p in points], _LEFT, _RIGHT), axes[1]([p[1] for p in points], _BOTTOM, _TOP)
    drawn = {name: [(x.place(a), y.place(b), a, b) for a, b in each] for name, each in series.items() if each}
    return {"x": x.ticks, "y": y.ticks, "series": drawn}


def _log_axis(values: list[float], start: float, end: float, least: float = 1e-9) -> _Axis:
    low = math.floor(math.log10(max(min(values), least)))
    high = max(math.ceil(math.log10(max(*values, least))), low + 1)

    def place(value: float) -> float:
        return round(start + (end - start) * (math.log10(max(value, least)) - low) / (high - low), 1)

    powers = range(low, high + 1, (high - low) // 8 + 1)
    marks = [10.0**power for power in powers]
    return _Axis(place, [(place(mark), f"≤{_short(mark)}" if mark <= least else _short(mark)) for mark in marks])


def _signed_axis(values: list[float], start: float, end: float) -> _Axis:
    """Linear near 0, and logarithmic far from it."""
    low, high = math.asinh(min(values)), math.asinh(max(values))

    def place(value: float) -> float:
        return round(start + (end - start) * (0.02 + 0.96 * (math.asinh(value) - low) / (high - low or 1)), 1)

    powers = range(0, 39, int(max(high, -low)) // 9 + 1)
    marks = [0.0, *(sign * 10.0**power for power in powers for sign in (-1, 1))]
    return _Axis(place, [(place(mark), _short(mark)) for mark in marks if low <= math.asinh(mark) <= high])


def _short(value: float) -> str:
    return f"{value:,g}" if abs(value) < 1e5 else f"{value:.0e}".replace("e+0", "e").replace("e+", "e")


def _timeline(report: Report) -> dict[str, Any] | None:
    """Of the first block, in the largest call that still shows its tiles apart."""
    timed = [time for time in report.times if time.predicted]
    fitting = [time for time in timed if time.case.size <= _TIMELINE_ELEMENTS]
    chosen = max(fitting, key=lambda t: t.case.size, default=None) or min(
        timed, key=lambda t: t.case.size, default=None
    )
    if not chosen or not (timing := chosen.predicted):
        return None
    spans = list(itertools.islice(timing.spans(cores=1), _MOST_SPANS))
    length = timing.microseconds if len(spans) < _MOST_SPANS else spans[-1].start
    scale = _TIMELINE_WIDTH / length
    unit = 10.0 ** math.floor(math.log10(length / 10))
    step = next(n * unit for n in (1, 2, 5, 10) if n * unit * 10 >= length)
    rows = {PIPES[number]: (PIPES[number], False) for number in (MTE2, VECTOR, MTE3, SCALAR)}
    if PIPES[CUBE] in timing.shares:
        rows = {"to L1": (PIPES[MTE2], True), **{PIPES[n]: (PIPES[n], True) for n in (MTE1, CUBE, FIX)}, **rows}
    return {
        "time": chosen,
        "cut": len(spans) == _MOST_SPANS,
        "ticks": [(_TIMELINE_LEFT + n * step * scale, f"{n * step:g}") for n in range(int(length / step) + 1)],
        "pipes": {
            title: [
                (_TIMELINE_LEFT + s.start * scale, (s.end - s.start) * scale, s)
                for s in spans
                if (s.pipe, s.is_on_cube_core) == row and (s.is_on_cube_core or s.core == 0) and s.start <= length
            ]
            for title, row in rows.items()
        },
    }
