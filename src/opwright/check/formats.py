"""A report as rows for people, as JSON and as JUnit XML."""

import dataclasses
import math
import statistics
from collections.abc import Iterator, Sequence
from typing import Any
from xml.etree import ElementTree

from opwright.check.acceptance import Report
from opwright.check.card import Comparison
from opwright.check.cases import Case
from opwright.check.judging import FAILED, PASSED, REFUSED, SKIPPED, UNJUDGED, Verdict
from opwright.check.rules import NAMES
from opwright.check.times import Time
from opwright.errors import listing

VERSION = 1

_STATUSES = PASSED, FAILED, SKIPPED, UNJUDGED


@dataclasses.dataclass(frozen=True)
class Table:
    title: str
    headings: list[str]
    rows: list[list[str]]
    words: int = 1  # the leading columns that hold no numbers


def outcome(report: Report) -> str:
    if report.counts[FAILED]:
        return "FAILED"
    if report.counts[UNJUDGED]:
        return "no findings, but values " + ("NOT ALL JUDGED" if report.counts[PASSED] else "NOT JUDGED")
    return "passed" if report.passed else "not judged"


def tally(report: Report) -> str:
    """The cases by their status, and those that were left aside by their reason."""
    parts = [f"{report.counts[PASSED]:,} passed", f"{report.counts[FAILED]:,} failed"]
    for status, verb in ((UNJUDGED, "not judged"), (SKIPPED, "skipped")):
        parts += [f"{len(group):,} {verb} because {cause}" for cause, group in report.causes(status).items()]
    return ", ".join(parts if report.counts[SKIPPED] else [*parts, "0 skipped"])


def summary(report: Report) -> str:
    rule = f"; {report.rule}" if any(verdict.rules for verdict in report.verdicts) else ""
    return f"{report.subject.op_type} on {report.place}: {outcome(report)} ({tally(report)}{rule})"


def left_aside(report: Report) -> Iterator[str]:
    """The cases that were skipped or not judged, by their full reason."""
    for status, verb in ((SKIPPED, "skipped"), (UNJUDGED, "values not judged")):
        groups: dict[str, dict[str, None]] = {}
        for verdict in report.verdicts:
            if verdict.status == status:
                groups.setdefault(verdict.reason, {})[verdict.case.name] = None
        for reason, names in groups.items():
            whole_run = reason == report.subject.unjudged
            yield f"{verb}, because {reason.rstrip('.')}" + ("" if whole_run else f": {'; '.join(names)}")


def notes_on_cases(report: Report) -> Iterator[str]:
    if ignored := list(dict.fromkeys(name for verdict in report.verdicts for name in verdict.case.ignored)):
        yield f"the cases give {listing(ignored, 'and')}, which the operator lacks and does not get"
    if places := {k + 1 for verdict in report.verdicts for k, ties in verdict.case.ties.items() if not ties.source}:
        outputs = listing(list(map(str, sorted(places))), "and")
        yield f"the task's proto.yaml says not to compare the indices in output {outputs}"
    if names := [verdict.case.name for verdict in report.verdicts if verdict.ran.is_uninferred]:
        yield f"shape inference refuses {listing(names, 'and')}, so the kernel ran with the outputs that are stated"
    if names := [verdict.case.name for verdict in report.verdicts if verdict.ran.is_unlike_stated]:
        yield f"shape inference gives other outputs than are stated in {listing(names, 'and')}, and its own were used"


def explanation(report: Report, verdict: Verdict) -> str:
    shown = verdict.smallest or verdict
    lines = [*map(str, shown.ran.findings[:3])] or _by_rule(shown) or [shown.reason]
    if shown.cause == REFUSED:
        lines.append('If that is meant, declare it with a --limit such as "x.size % 8 == 0".')
    if verdict.culprit:
        lines.append(f"The first intermediate that is wrong: {verdict.culprit}")
    return "\n".join([*lines, f"Repeat it with: {report.repeat(verdict)}"])


def precision(report: Report) -> Table:
    groups: dict[str, list[Verdict]] = {}
    for verdict in report.verdicts:
        groups.setdefault(verdict.case.dtypes or "other", []).append(verdict)
    statuses = {"Passed": PASSED, "Failed": FAILED, "Skipped": SKIPPED}
    if report.counts[UNJUDGED]:
        statuses["Not judged"] = UNJUDGED
    rows = []
    for types, verdicts in groups.items():
        errors = [found for verdict in verdicts for found in verdict.errors.values()]
        counts = [f"{sum(verdict.status == status for verdict in verdicts):,}" for status in statuses.values()]
        meeting = [_meeting(verdicts, part) for part in report.rule.parts]
        worst = [
            f"{max(getattr(e, name) for e in errors):.3g}" if errors else "" for name in ("max_ulp", "mere", "mare")
        ]
        rows.append([types, *counts, *meeting, *worst])
        if report.subject.chip:
            keys = {verdict.ran.tiling_key for verdict in verdicts} - {None}
            rows[-1].append(str(len(keys)))
    rules = [f"Meet {part}" for part in report.rule.parts]
    headings = ["Dtypes", *statuses, *rules, "Max ULP", "Max MERE", "Max MARE"]
    if report.subject.chip:
        headings.append("Tiling keys")
    return Table(f"Precision on {report.place}", headings, rows)


def _meeting(verdicts: Sequence[Verdict], rule: str) -> str:
    faults = [verdict.rules[rule] for verdict in verdicts if rule in verdict.rules]
    return f"{faults.count(''):,} of {len(faults):,}" if faults else ""


def _by_rule(verdict: Verdict) -> list[str]:
    return [f"{NAMES.get(rule, rule)}: {fault or 'met'}" for rule, fault in verdict.rules.items()]


def timing(report: Report) -> Table:
    if not report.subject.chip:
        rows = [[time.case.name, time.case.dtypes, f"{time.cpu_us:,.1f}"] for time in report.times]
        return Table("Time measured on this CPU, the best of 7 calls", ["Elements", "Dtypes", "µs"], rows, 2)
    with_card = any(time.card_us is not None for time in report.times)
    predictions = [time.predicted for time in report.times if time.predicted]
    has_cube = any("cube" in found.shares for found in predictions)
    pipes = ("MTE2", "cube", "vector", "MTE3") if has_cube else ("MTE2", "vector", "MTE3")
    rows = []
    for time in report.times:
        figures = ["", "", "", ""]
        if found := time.predicted:
            busy = " / ".join(f"{found.shares.get(pipe, 0):.0%}" for pipe in pipes)
            figures = [found.bottleneck, busy, f"{found.ub_bytes / 1024:,.0f}", f"{found.microseconds:,.1f}"]
        if with_card:
            figures.append("" if time.card_us is None else f"{time.card_us:,.1f}")
        rows.append([time.case.name, time.case.dtypes, *figures])
    headings = ["Case", "Dtypes", "Limit", " / ".join(pipes), "UB KiB", "Predicted µs"]
    if with_card:
        headings.append("Your card's µs")
    return Table(f"Time predicted {caveat(report)}", headings, _merged(rows), 3)


def caveat(report: Report) -> str:
    """For a report on a chip. The model has another error for kernels that use the cube unit."""
    assert report.subject.chip
    errors = [time.predicted.error for time in report.times if time.predicted]
    return report.subject.chip.speeds.caveat(max(errors, default=None))


def differences(report: Report) -> Table:
    rows = []
    for comparison in report.comparisons:
        for name, found in comparison.differences.items():
            count = f"{found.differing:,} of {found.elements:,}"
            worst = [str(found.index), f"{found.card:.9g}", f"{found.simulator:.9g}"]
            rows.append([comparison.case.name, comparison.case.dtypes, name, count, f"{found.max_ulp:.3g}", *worst])
    headings = ["Case", "Dtypes", "Output", "Elements", "Max ULP", "Worst at", "Your card", "Simulator"]
    return Table("Values in which your card and the simulator differ", headings, rows, 3)


def agreement(report: Report) -> Iterator[str]:
    """How well the simulator agrees with the user's card, in values and in time."""
    if report.comparisons:
        same = sum(comparison.agrees for comparison in report.comparisons)
        yield f"your card and the simulator give the same values in {same:,} of {len(report.comparisons):,} cases"
    for comparison in report.comparisons:
        if comparison.obstacle:
            yield f"{comparison.case.name} ({comparison.case.dtypes}) is not compared, because {comparison.obstacle}"
    ratios = [time.card_us / time.predicted.microseconds for time in report.times if time.card_us and time.predicted]
    if ratios:
        spread = f"from {min(ratios):.2f} to {max(ratios):.2f}"
        yield f"your card takes {statistics.median(ratios):.2f} times the predicted time in the median, and {spread}"


def distance(report: Report) -> Table:
    rows = [
        [d.dtype, f"{d.low:.3g} to {d.high:.3g}", f"{d.max_relative:.2g}", f"{d.max_ulp:.3g}"] for d in report.distances
    ]
    headings = ["Dtype", "Size of the inputs", "Max relative", "Max ULP"]
    return Table("The formula's distance from the true function, which is not judged", headings, rows, 2)


def advice(report: Report) -> Iterator[str]:
    """That of the largest call of each combination of dtypes."""
    largest = {time.case.dtypes: time for time in sorted(report.times, key=lambda time: time.case.size)}
    texts = (text for time in largest.values() if time.predicted for text in time.predicted.advice)
    yield from dict.fromkeys(texts)


def as_json(report: Report) -> Any:
    record = {
        "version": VERSION,
        "op_type": report.subject.op_type,
        "back_end": report.subject.back_end,
        "rule": report.rule.parts[0],
        "rules": report.rule.parts,
        "passed": report.passed,
        "outcome": outcome(report).lower(),
        "counts": {status: report.counts[status] for status in _STATUSES},
        "skipped_because": {cause: len(group) for cause, group in report.causes(SKIPPED).items()},
        "unjudged_because": {cause: len(group) for cause, group in report.causes(UNJUDGED).items()},
        "notes": list(report.notes),
        "cases": [_verdict(report, verdict) for verdict in report.verdicts],
        "times": [_time(time) for time in report.times],
        "card_comparisons": [_comparison(comparison) for comparison in report.comparisons],
        "distances": [dataclasses.asdict(found) for found in report.distances],
    }
    return _strict(record)


def as_junit(report: Report) -> str:
    name, counts = f"{report.subject.op_type} on {report.place}", report.counts
    skipped = counts[SKIPPED] + counts[UNJUDGED]
    totals = {"tests": len(report.verdicts), "failures": counts[FAILED], "errors": 0, "skipped": skipped}
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", {"name": name} | {key: str(n) for key, n in totals.items()})
    properties = ElementTree.SubElement(suite, "properties")
    for key, value in {"outcome": outcome(report), "cases": tally(report), "rules": str(report.rule)}.items():
        ElementTree.SubElement(properties, "property", name=key, value=_legal(value))
    for verdict in report.verdicts:
        names = {"classname": f"{report.subject.op_type}.{verdict.case.dtypes}", "name": _legal(verdict.case.name)}
        element = ElementTree.SubElement(suite, "testcase", names, time=f"{verdict.seconds:.3f}")
        if verdict.status == SKIPPED:
            ElementTree.SubElement(element, "skipped", message=_legal(verdict.reason))
        elif verdict.status == UNJUDGED:
            message = f"no findings, but values were not judged, because {verdict.reason}"
            ElementTree.SubElement(element, "skipped", message=_legal(message))
        elif verdict.status == FAILED:
            failure = ElementTree.SubElement(element, "failure", message=_legal(verdict.reason))
            failure.text = _legal(explanation(report, verdict))
        if verdict.rules:
            ElementTree.SubElement(element, "system-out").text = _legal("\n".join(_by_rule(verdict)))
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode", xml_declaration=True) + "\n"


def _merged(rows: list[list[str]]) -> list[list[str]]:
    """Rows that differ only in their dtypes, which are second, become one."""
    alike: dict[tuple[str, ...], list[str]] = {}
    for name, types, *rest in rows:
        alike.setdefault((name, *rest), []).append(types)
    return [[name, "; ".join(types), *rest] for (name, *rest), types in alike.items()]


def _case(case: Case) -> dict[str, Any]:
    inputs = {
        name: {"dtype": g.dtype.name, "shape": list(g.shape), "made_by": str(g)} for name, g in case.inputs.items()
    }
    return {"name": case.name, "inputs": inputs, "attributes": dict(case.attributes), "on_device": case.on_device}


def _verdict(report: Report, verdict: Verdict) -> dict[str, Any]:
    return _case(verdict.case) | {
        "status": verdict.status,
        "reason": verdict.reason,
        "rules": {rule: {"passed": not fault, "fault": fault or None} for rule, fault in verdict.rules.items()},
        "errors": {name: dataclasses.asdict(found) for name, found in verdict.errors.items()},
        "findings": [dataclasses.asdict(finding) for finding in verdict.ran.findings],
        "blocks": verdict.ran.blocks,
        "tiling_key": verdict.ran.tiling_key,
        "repeat": report.repeat(verdict) if verdict.status == FAILED else None,
        "first_wrong_intermediate": verdict.culprit or None,
    }


def _time(time: Time) -> dict[str, Any]:
    predicted = time.predicted and time.predicted.record()
    return _case(time.case) | {
        "prediction": predicted,
        "measured_cpu_us": time.cpu_us,
        "measured_card_us": time.card_us,
    }


def _comparison(comparison: Comparison) -> dict[str, Any]:
    return _case(comparison.case) | {
        "agrees": comparison.agrees,
        "differences": {name: dataclasses.asdict(found) for name, found in comparison.differences.items()},
        "not_compared_because": comparison.obstacle or None,
    }


def _strict(value: Any) -> Any:
    """JSON has no inf or NaN, so they become text."""
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _legal(text: str) -> str:
    """XML has no way to write most control characters."""
    return "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in text)
