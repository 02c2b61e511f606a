"""`opwright check` beside what a project's run.py has saved. A simulated run, edited, stands in for a card's."""

import hashlib
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import opwright as ow
from opwright.cli import app


@ow.operator(dtypes=[ow.float32], op_type="Shifted")
def shifted(x, offset=None, *, factor: float = 3.0):
    return x * factor if offset is None else x * factor + offset


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """The project, its results and its values."""
    folder = tmp_path_factory.mktemp("card") / "shifted"
    shifted.emit(folder, "ascend910b")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = [sys.executable, folder / "tests/st/run.py", "--simulate", "--max-elements", "1001"]
    subprocess.run(command, check=True, env=os.environ | {"PATH": path})
    with zipfile.ZipFile(folder / "tests/st/values.zip") as archive:
        values = {name: archive.read(name) for name in archive.namelist()}
    return folder, (folder / "tests/st/results.json").read_text(), values


@pytest.fixture
def card(saved):
    return Card(*saved)


class Card:
    def __init__(self, folder, results, values):
        self.folder, self.values = folder, dict(values)
        self.results = json.loads(results) | {"simulated": False}
        self.ragged = next(case for case in self.results["cases"] if case["shapes"]["x"] == [7, 143])
        self.save()

    def save(self):
        archive_path = self.folder / "tests/st/values.zip"
        with zipfile.ZipFile(archive_path, "w") as archive:
            for name, data in self.values.items():
                archive.writestr(name, data)
        self.results["values_sha256"] = hashlib.sha256(archive_path.read_bytes()).hexdigest()
        (self.folder / "tests/st/results.json").write_text(json.dumps(self.results))

    def check(self, *words):
        report = self.folder.with_name("report.json")
        words = ["check", self.folder, "x=float32:8", "--json", report, *words]
        result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
        return result.exit_code, result.stdout, json.loads(report.read_text())


def test_a_card_that_agrees(card):
    count = len(card.results["cases"])
    assert {case["shapes"]["offset"] is None for case in card.results["cases"]} == {False, True}
    status, text, _ = card.check()
    assert status == 0 and f"the same values in {count} of {count} cases" in text


def test_the_element_that_differs_most_is_shown(card):
    name = f"{card.ragged['values']}/y.out.bin"
    bits = np.frombuffer(card.values[name], np.uint32).reshape(7, 143).copy()
    simulated = bits.view(np.float32)[5, 100].item()
    bits[0, 0] += 1
    bits[5, 100] += 3
    card.values[name], card.ragged["time_us"] = bits.tobytes(), 1000
    card.save()
    status, text, report = card.check("--report", page := card.folder.with_name("page.html"))
    (differing,) = [found["differences"]["y"] for found in report["card_comparisons"] if not found["agrees"]]
    on_card = bits.view(np.float32)[5, 100].item()
    counts = {"elements": 1001, "differing": 2, "max_ulp": 3}
    assert differing == {**counts, "index": [5, 100], "card": on_card, "simulator": simulated}
    assert status == 0 and "2 of 1,001" in text and "2 of 1,001" in page.read_text()
    assert f"takes {1000 / report['times'][-1]['prediction']['microseconds']:.2f} times the predicted" in text


def test_a_failure_on_the_card_fails_the_check(card):
    card.ragged["errors"]["y"] |= {"passed": False, "max_absolute": 0.5}
    card.save()
    status, text, _ = card.check()
    assert status == 1 and "on your card, y is outside the tolerance" in text
    assert f"python3 {card.folder}/tests/st/run.py --soc ascend910b\n" in text


def test_a_crash_on_the_card_fails_the_check(card):
    card.results["runner_status"] = -11
    card.save()
    status, text, _ = card.check("--report", card.folder.with_name("page.html"))
    assert status == 1 and "ended with the status -11" in text


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda card: card.values.pop(f"{card.ragged['values']}/y.out.bin"), r"lacks \S+/y\.out\.bin"),
        (lambda card: card.values.pop(f"{card.ragged['values']}/x.bin"), r"lacks \S+/x\.bin"),
        (lambda card: card.results["cases"].clear(), "it has no cases"),
        (lambda card: card.ragged["attributes"].update(other=1), "gives the attribute other"),
        (lambda card: card.ragged["shapes"].update(x=[float("inf")]), "infinity"),
    ],
)
def test_damaged_results_are_refused(card, damage, message):
    damage(card)
    card.save()
    with pytest.raises(ow.ArgumentError, match=message):
        card.check()


def test_results_of_other_code_are_not_compared(card, request):
    card.ragged["errors"]["y"]["passed"] = False
    card.save()
    header = card.folder / "op_kernel/unused.h"
    request.addfinalizer(header.unlink)
    header.write_text("// an edit\n")
    status, text, report = card.check()
    assert (status, report["card_comparisons"]) == (0, []) and "code has changed" in text
    with pytest.raises(ow.ArgumentError, match="code has changed"):
        card.check("--measured", card.folder / "tests/st/results.json")


def test_the_values_must_be_those_of_the_same_run(card):
    values = card.folder / "tests/st/values.zip"
    values.write_bytes(values.read_bytes() + b"\0")
    with pytest.raises(ow.ArgumentError, match=r"values\.zip beside it is of another run"):
        card.check()
    values.unlink()
    assert "the card's values are not compared" in card.check()[1]
