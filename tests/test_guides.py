"""Each guide works when it is followed step by step in an empty folder, and prints what the page says."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

GUIDES = ROOT / "docs/guides"
# The pages of each walk through the guides. One that builds on another follows it.
WALKS = [
    pytest.param(["debugging"], id="debugging"),
    pytest.param(["debugging", "speed"], id="speed", marks=pytest.mark.exhaustive),
    *(pytest.param([name], id=name, marks=pytest.mark.exhaustive) for name in ("tutorial", "from-pytorch", "training")),
]


def blocks_of(name):
    return re.findall(r"```(\w+)\n(.*?)```", (GUIDES / f"{name}.md").read_text(), re.DOTALL)


class Reader:
    """Does what each block of a page asks for."""

    def __init__(self, folder):
        self.folder, self.script, self.printed = folder, "", ""

    def run(self, command):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        done = subprocess.run(command, cwd=self.folder, env=os.environ | {"PATH": path}, capture_output=True, text=True)
        has_findings = re.search(r": \d+ findings?$", done.stdout)
        assert (done.returncode, done.stderr) == (1 if has_findings else 0, ""), done.stdout
        return done.stdout

    def sh(self, block):
        self.printed = self.run(["bash", "-ec", block])

    def text(self, block):
        lines = "".join(f"{line.rstrip()}\n" for line in self.printed.splitlines())
        assert [part for part in block.split("...\n") if part not in lines] == [], lines

    def diff(self, block):
        heading, *lines = block.splitlines(keepends=True)
        path = self.folder / heading.removeprefix("--- ").strip()
        old, new = ("".join(line[1:] for line in lines if line[0] in f" {sign}") for sign in "-+")
        assert path.read_text().count(old) == 1
        path.write_text(path.read_text().replace(old, new))

    def python(self, block):
        if name := re.match(r"# (\w+\.py)\n", block):
            (self.folder / name[1]).write_text(block)
        else:
            self.script += block

    def finish(self):
        expected = re.findall(r"^print\(.*\)  # (.*)$", self.script, re.MULTILINE)
        assert self.run([sys.executable, "-c", self.script]).splitlines() == expected


@pytest.mark.parametrize("pages", WALKS)
def test_a_guide_works(pages, tmp_path):
    shutil.copytree(ROOT / "examples/scale", tmp_path / "examples/scale")
    reader = Reader(tmp_path)
    for language, block in (block for page in pages for block in blocks_of(page)):
        getattr(reader, language)(block)
    reader.finish()


@pytest.mark.parametrize("name", ["tutorial", "debugging"])
def test_a_translation_has_the_same_code(name):
    assert blocks_of(f"{name}.zh-CN") == blocks_of(name)
