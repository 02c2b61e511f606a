"""Findings and failed cases as SARIF 2.1.0, which editors and code review show beside the source."""

import importlib.metadata
import urllib.parse
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from opwright.check import formats
from opwright.check.acceptance import Report
from opwright.check.folder_subject import FolderSubject
from opwright.sim import Finding
from opwright.sim.run.findings import FIXES

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_FAILED_CASE, _FAILED_PROGRAM = "failed-case", "failed-program"
_HELP = FIXES | {
    _FAILED_CASE: "Run the command in the message, which repeats that case alone.",
    _FAILED_PROGRAM: "Read what the program printed.",
}

Result = dict[str, Any]


def of_run(findings: Iterable[Finding], target: Path, failed_program: Path | None = None) -> dict[str, Any]:
    """For one simulated run of an operator's folder or of a program."""
    results = [_of_finding(finding, target) for finding in findings]
    if failed_program:
        results.append(_result(_FAILED_PROGRAM, "The program ended with a status other than 0.", failed_program))
    return _log(results)


def of_report(report: Report, python_file: Path | None) -> dict[str, Any]:
    """A folder's finding stands once, however many cases have it. A case that fails in another way stands by itself."""
    folder = report.subject.folder if isinstance(report.subject, FolderSubject) else None
    source = _main_source(folder) if folder else python_file
    by_cause: dict[object, Result] = {}
    others = []
    for verdict in report.failures:
        findings = verdict.ran.findings if folder else []
        for finding in findings:
            assert folder
            repeat = f"Repeat it with: {report.repeat(verdict)}"
            by_cause.setdefault((finding.kind, finding.file, finding.line), _of_finding(finding, folder, repeat))
        if not findings:
            heading = f"{verdict.case.name} ({verdict.case.dtypes}) fails."
            others.append(_result(_FAILED_CASE, f"{heading}\n{formats.explanation(report, verdict)}", source))
    return _log([*by_cause.values(), *others])


def _log(results: Sequence[Result]) -> dict[str, Any]:
    kinds = dict.fromkeys(result["ruleId"] for result in results)
    rules = [{"id": kind, "help": {"text": _HELP[kind]}} for kind in kinds]
    driver = {"name": "Opwright", "version": importlib.metadata.version("opwright"), "rules": rules}
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [{"tool": {"driver": driver}, "results": list(results)}]}


def _main_source(target: Path) -> Path | None:
    """Code review shows a result only at a file, so one that has no line of its own stands at this."""
    return min(target.glob("op_kernel/*.cpp"), default=None) if target.is_dir() else target


def _of_finding(finding: Finding, target: Path, *more: str) -> Result:
    folder = target if target.is_dir() else target.parent
    text = "\n".join(filter(None, [finding.message, finding.where, finding.fix, *more]))
    result = _result(finding.kind, text, folder / finding.file if finding.file else _main_source(target), finding.line)
    if finding.other:
        file, _, line = finding.other.rpartition(":")
        result["relatedLocations"] = [_location(folder / file, int(line)) | {"message": {"text": "The other access."}}]
    return result


def _result(kind: str, text: str, file: Path | None, line: int | None = None) -> Result:
    message = {"text": text.replace("{", "{{").replace("}", "}}")}  # a single brace would begin a placeholder
    return {"ruleId": kind, "level": "error", "message": message, "locations": [_location(file, line)] if file else []}


def _location(file: Path, line: int | None) -> dict[str, Any]:
    """Code review wants a path from the repository's root, which is taken to be the current folder."""
    path, root = file.expanduser().resolve(), Path.cwd().resolve()
    uri = urllib.parse.quote(bytes(path.relative_to(root))) if path.is_relative_to(root) else path.as_uri()
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line or 1}}}
