import pytest
from support import run_python, start_python

from opwright import cache

FIRST_CALL = """
    from opwright import ops
    from opwright.native import jit
    compiled, compile = [], jit.object_code
    jit.object_code = lambda *args, **kwargs: compiled.append(1) or compile(*args, **kwargs)
    print(f"{ops.sinh([1.0])[0]:.6f}", "compiled" if compiled else "cached")
"""


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.setenv("OPWRIGHT_CACHE_DIR", str(tmp_path / "cache"))


def test_processes_share_one_cache_from_the_start():
    for process in [start_python(FIRST_CALL) for _ in range(4)]:
        assert process.communicate()[0].startswith("1.175201")
    assert run_python(FIRST_CALL) == "1.175201 cached"
    assert all(len(path.name) == 64 for path in (cache.directory() / "cpu").iterdir())


def test_damaged_code_is_compiled_again():
    assert run_python(FIRST_CALL) == "1.175201 compiled"
    for path in (cache.directory() / "cpu").iterdir():
        path.write_bytes(path.read_bytes()[:-200] + bytes(200))
    assert run_python(FIRST_CALL) == "1.175201 compiled"
    assert run_python(FIRST_CALL) == "1.175201 cached"


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-1], lambda b: b + b"!", lambda b: b.replace(b"1", b"2", 1)]
)
def test_any_damage_is_noticed(damage):
    assert cache.fetch("test", "recipe", lambda: b"first") == b"first"
    assert cache.fetch("test", "recipe", lambda: b"second") == b"first"
    (path,) = (cache.directory() / "test").iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert cache.fetch("test", "recipe", lambda: b"third") == b"third"


def test_a_home_that_cannot_be_written(tmp_path, monkeypatch):
    (home := tmp_path / "home").touch()  # a file, because permissions do not stop root
    monkeypatch.delenv("OPWRIGHT_CACHE_DIR")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    for _ in range(2):
        assert run_python(FIRST_CALL, HOME=str(home)) == "1.175201 compiled"
