"""The manual's Python and the READMEs' commands run, and print what the pages say."""

import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import opwright as ow
from opwright import ops
from opwright.graph import cann_ops, microsoft_ops, onnx_ops

ROOT = Path(__file__).parents[1]
READMES = [ROOT / "README.md", ROOT / "README.zh-CN.md"]
PAGES = [*READMES, ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*/*.md"))]
WITH_PYTHON = [page for page in PAGES if "```python" in page.read_text() and page.parent.name != "guides"]


@pytest.mark.parametrize("page", WITH_PYTHON, ids=lambda page: page.name)
def test_examples(page, capsys, monkeypatch):
    monkeypatch.chdir(ROOT)
    code = "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
    exec(compile(code, f"<{page.name}>", "exec"), {"__name__": "example"})
    assert capsys.readouterr().out.splitlines() == re.findall(r"^print\(.*\)  # (.*)$", code, re.MULTILINE)


def blocks(page, *languages):
    return re.findall(rf"```(?:{'|'.join(languages)})\n(.*?)```", page.read_text(), re.DOTALL)


def test_commands_of_the_readme(tmp_path):
    """Their set-up is what has installed these tests, and is left out. The other README has the same commands."""
    page = READMES[0]
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    job, tests, *others = blocks(page, "sh")
    assert tests == "python3 -m venv .venv && .venv/bin/pip install -e '.[test]' && .venv/bin/pytest\n"
    job = job.removeprefix("python3 -m venv .venv && . .venv/bin/activate && pip install '.[compiler]' &&")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    printed = ""
    for line in [job, *others]:
        done = subprocess.run(line, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (line.startswith("opwright sim"), ""), line
        printed += done.stdout
    assert "Passed" in (tmp_path / "report.html").read_text()
    emitted = "".join(path.read_text() for path in tmp_path.glob("*/op_kernel/*.h"))
    for language, text in [("text", printed), ("cpp", re.sub(r"(?m)^ +", "", emitted))]:
        assert all(part in text for block in blocks(page, language) for part in block.split("...\n"))


def test_the_walk_through_the_layers_shows_real_output(tmp_path):
    page = ROOT / "docs/internals/architecture.md"
    commands = [line.split() for block in blocks(page, "sh") for line in block.splitlines()]
    real = "".join(
        subprocess.check_output([sys.executable, "-m", *words], cwd=tmp_path, text=True) for words in commands
    )
    real += "".join(path.read_text() for path in tmp_path.rglob("*") if path.suffix in (".h", ".cpp", ".py"))
    real += inspect.getsource(ops.softmax.__wrapped__)
    parts = [part for block in blocks(page, "text", "cpp", "py") for part in block.split("...\n")]
    assert [part for part in parts if part not in real] == []


def test_both_readmes_have_the_same_code_figures_and_links():
    def facts(page):
        code = [re.sub("#.*", "", block) for block in blocks(page, "sh", "python", "text", "cpp")]
        figures = sorted(re.findall(r"\d+\.\d+(?=×)|\d+%|\(docs/.*?\)", page.read_text().replace(".zh-CN.md", ".md")))
        return code, figures

    assert facts(READMES[0]) == facts(READMES[1])


def test_every_op_type_of_a_graph_is_in_the_manual():
    rows = re.findall(r"\| (Abs .*?) \|", (ROOT / "docs/reference/graphs.md").read_text())
    assert [{*row.split()} for row in rows] == [{*onnx_ops.RULES}, {*cann_ops.RULES}]
    assert f"`com.microsoft` | {' '.join(microsoft_ops.RULES)} |" in (ROOT / "docs/reference/graphs.md").read_text()


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    listed = {ROOT / path for readme in READMES for path in re.findall(r"\]\((docs/[\w./-]+)\)", readme.read_text())}
    assert {*ROOT.glob("docs/*/*.md")} - listed == set()


def test_every_public_name_is_in_the_manual():
    text = "".join(page.read_text() for page in PAGES)
    assert [name for name in ow.__all__ if not re.search(rf"(ow\.|`){name}\b", text)] == []
