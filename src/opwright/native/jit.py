"""From an LLVM module to machine code in this process, by way of the disk cache."""

import ctypes
import functools
import hashlib
import os
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import llvmlite
import llvmlite.binding as llvm
from llvmlite import ir

from opwright import cache
from opwright.native.target import Target, host

T = TypeVar("T")

# Held while compiling, and across a fork, so that no child inherits LLVM in the middle of a job.
lock = threading.RLock()
os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)

_loaded: dict[str, dict[str, int]] = {}


def load(
    recipe: str,
    write: Callable[[Target], ir.Module],
    exports: Sequence[str],
    imports: Mapping[str, int] | None = None,
    *,
    tuned: bool = True,
) -> dict[str, int]:
    """The addresses of the functions `exports` in the module that `write` makes.

    `recipe` must state everything that the module depends on, apart from Opwright's own source and the target.
    Code that runs once a call or once a tile need not be `tuned`, and then compiles in a sixth of the time.
    """
    with lock:
        if recipe not in _loaded:
            code = cache.fetch(
                "cpu", f"{_toolchain()}\n{recipe}", lambda: object_code(write(host()), host(), tuned=tuned)
            )
            library = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
            for name, address in (imports or {}).items():
                library.import_symbol(name, address)
            for name in exports:
                library.export_symbol(name)
            linked = forever(library.link(_engine(), f"opwright{len(_loaded)}"))
            _loaded[recipe] = {name: linked[name] for name in exports}
        return _loaded[recipe]


def load_function(
    recipe: str,
    write: Callable[[Target], ir.Module],
    name: str,
    imports: Mapping[str, int] | None = None,
    *,
    tuned: bool = True,
) -> int:
    """As `load`, for a module that exports one function."""
    return load(recipe, write, [name], imports, tuned=tuned)[name]


def object_code(module: ir.Module, target: Target, *, tuned: bool = True) -> bytes:
    with lock, _optimised(module, target) as parsed:
        return bytes(_machine(target, tuned=tuned).emit_object(parsed))


def assembly(module: ir.Module, target: Target) -> str:
    with lock, _optimised(module, target) as parsed:
        return str(_machine(target).emit_assembly(parsed))


def forever(thing: T) -> T:
    """Keeps `thing` alive even while the interpreter shuts down, when other threads may still run native code."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(thing))
    return thing


def _optimised(module: ir.Module, target: Target) -> llvm.ModuleRef:
    """The code is vectorised and hoisted as it is written, so a few passes do. The rest would only cost time."""
    machine = _machine(target)
    module.triple = target.triple
    module.data_layout = str(machine.target_data)
    parsed = llvm.parse_assembly(str(module))
    parsed.verify()
    with llvm.create_new_module_pass_manager() as passes, llvm.create_pipeline_tuning_options(2) as options:
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.add_loop_rotate_pass()
        with llvm.create_pass_builder(machine, options) as builder:
            passes.run(parsed, builder)
    return parsed


@functools.cache
def _machine(target: Target, *, tuned: bool = True) -> llvm.TargetMachine:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(target.triple).create_target_machine(
        cpu=target.cpu, features=target.features, opt=2 if tuned else 0, reloc="pic", codemodel="small"
    )


@functools.cache
def _engine() -> llvm.LLJIT:
    return forever(llvm.create_lljit_compiler(_machine(host()), use_jit_link=True))


@functools.cache
def _toolchain() -> str:
    """All that turns a recipe into machine code. Hashing the source is far quicker than writing the module."""
    source = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        source.update(path.read_bytes())
    return f"{source.hexdigest()} {llvmlite.__version__} {sys.implementation.cache_tag} {host()}"
