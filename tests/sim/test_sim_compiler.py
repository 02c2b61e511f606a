"""The choice of a compiler, and what the simulator reads from the files that one makes."""

import subprocess
from pathlib import Path

import pytest

from opwright.sim import BuildError, Simulator
from opwright.sim.build import compiler, symbols
from opwright.sim.run.line_table import LineTable

INLINED = """#include <cstdio>
__attribute__((noinline)) void Report() { std::printf("%ld\\n", long(__builtin_return_address(0)) - 1); }
__attribute__((always_inline)) inline void Inner() { Report(); asm volatile("nop"); }
namespace outer {
__attribute__((always_inline)) inline void Middle() { Inner(); }
}
int main()
{
    outer::Middle();
    const auto later = []() __attribute__((noinline)) { Inner(); };
    later();
}
"""


def test_zig_stands_in_only_where_the_system_has_no_compiler(tmp_path, monkeypatch):
    pytest.importorskip("ziglang")
    monkeypatch.delenv("CXX", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert Path(compiler.command()[0]).name == "zig" and compiler.is_clang()
    (system := tmp_path / "bin").mkdir()
    (system / "g++").touch(0o755)
    monkeypatch.setenv("PATH", str(system))
    assert compiler.command() == ("g++",)
    monkeypatch.setenv("CXX", "ccache 'my g++'")
    assert compiler.command() == ("ccache", "my g++")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CXX", "bin/g++")
    assert compiler.command() == (str(system / "g++"),)


@pytest.mark.parametrize(("named", "message"), [('g++ "', "which is no command"), (__file__, "cannot be run")])
def test_a_compiler_that_is_none_is_named(monkeypatch, named, message):
    monkeypatch.setenv("CXX", named)
    with pytest.raises(BuildError, match=message):
        compiler.run(["--version"])


@pytest.mark.parametrize("options", [("-O1", "-g1"), ("-O1",), ("-O0",)])
def test_an_address_leads_through_each_inlined_call(tmp_path, options):
    (tmp_path / "main.cpp").write_text(INLINED)
    done = compiler.run(["-gdwarf-4", *options, "-no-pie", str(tmp_path / "main.cpp"), "-o", "main"], str(tmp_path))
    assert done.returncode == 0, done.stderr
    table = LineTable(tmp_path / "main")
    found = [table.lines(int(address)) for address in subprocess.check_output([tmp_path / "main"]).split()]
    assert [[line for _, line in lines] for lines in found] == [[3, 5, 9], [3, 10]]
    assert {Path(file).name for lines in found for file, _ in lines} == {"main.cpp"}


def test_optimising_leaves_assertions_on(tmp_path):
    (tmp_path / "main.cpp").write_text("#include <cassert>\nint main(int count, char**) { assert(count == 2); }")
    assert not compiler.run(["-O1", "main.cpp", "-o", "main"], str(tmp_path)).returncode
    assert b"count == 2" in subprocess.run([tmp_path / "main"], capture_output=True).stderr


def test_two_builds_of_one_inline_function_stay_apart(tmp_path):
    shared = """namespace sim { inline int calls; }
        struct Core { virtual int 类型() { ++sim::calls; return KIND; } };
        inline int Kind() { Core core; Core* volatile any = &core; return any->类型(); }
    """
    first = 'extern "C" int Entry() { return Kind(); }'
    second = """extern "C" int EntryOther();
        int main() { int kinds = 10 * EntryOther() + Kind(); return 100 * sim::calls + kinds; }"""
    for kind, text in ((1, first), (2, second)):
        (tmp_path / f"{kind}.cpp").write_text(shared + text, "utf-8")
        assert not compiler.run(["-std=c++17", "-O0", f"-DKIND={kind}", "-c", f"{kind}.cpp"], str(tmp_path)).returncode
    (tmp_path / "1.o").write_bytes(symbols.with_suffix((tmp_path / "1.o").read_bytes(), "Other"))
    assert not compiler.run(["1.o", "2.o", "-o", "both"], str(tmp_path)).returncode
    assert subprocess.run([tmp_path / "both"]).returncode == 212


def test_a_unit_test_asks_for_the_systems_compiler_in_place_of_zig(tmp_path, monkeypatch):
    pytest.importorskip("ziglang")
    simulator = Simulator(Path(__file__).parents[2] / "examples" / "scale")
    (test := tmp_path / "test_scale.cpp").write_text("#include <gtest/gtest.h>\n")
    monkeypatch.delenv("CXX", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(BuildError, match=r"test_scale\.cpp needs GoogleTest.*install g\+\+ libgtest-dev"):
        simulator.run_example(test)
