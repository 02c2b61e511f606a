"""An operator follows the values that its function reads from outside, and its gradient is that of what it ran."""

import array
import collections
import contextvars
import dataclasses
import enum
import functools
import random
import sys
import types

import numpy as np
import pytest
import torch

import opwright as ow
from opwright.graph import Graph

A = 1.0
ONE = np.ones(1, np.float32)


@pytest.fixture
def set_a(monkeypatch):
    return functools.partial(monkeypatch.setattr, sys.modules[__name__], "A")


def value_and_slope(operator):
    x = torch.ones(1, requires_grad=True)
    y = operator(x)
    return y.item(), torch.autograd.grad(y, x)[0].item()


def test_a_changed_global_traces_again(set_a):
    scaled = ow.operator(lambda x: A * x)
    outer = ow.operator(lambda x: scaled(x) + 0)
    held = [scaled, outer, scaled.on("triton-interpreter"), lambda x: scaled.reference(x)["y"]]
    held.append(functools.partial(scaled.gradient(), ONE))
    for a in (1.0, 2.0, 1.0, 3):
        set_a(a)
        assert [call(ONE).item() for call in held for _ in range(2)] == [a] * 2 * len(held)
        assert value_and_slope(scaled) == (a, a)


def test_a_simulated_call_and_a_graph_follow_too(set_a):
    scaled, graph = ow.operator(dtypes=[ow.float32])(lambda x: A * x), Graph()
    graph.output("y", graph.add("Neg", graph.add(scaled, graph.input("x", "float32"))))
    on_chip = scaled.on("sim:ascend910b")
    for a in (1.0, 2.0):
        set_a(a)
        assert (on_chip(ONE), graph.run({"x": ONE})["y"]) == (a, -a)


def test_a_backward_is_that_of_its_own_forward(set_a):
    scaled, x = ow.operator(lambda x: A * x * x), torch.ones(1, requires_grad=True)
    first = scaled(x)
    set_a(2.0)
    second = scaled(x)
    set_a(5.0)
    (slope,) = torch.autograd.grad(first, x, create_graph=True)
    assert slope == 2
    assert [torch.autograd.grad(y, x)[0] for y in (slope, second)] == [2, 4]


def test_a_number_that_is_drawn_in_the_body_is_drawn_once():
    noisy = ow.operator(lambda x: x * random.random())
    value, slope = value_and_slope(noisy)
    assert value == slope == noisy(ONE) == noisy.gradient()(ONE, ONE)


def test_a_gradient_rule_follows_what_it_reads(set_a):
    ruled = ow.operator(gradient=lambda x, grad: A * grad)(lambda x: +x)
    for a in (1.0, 2.0, 1.0):
        set_a(a)
        assert value_and_slope(ruled) == (1, a)


def test_a_modules_training_flag():
    class Layer(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.apply_to = ow.operator(lambda x: x * (2 if self.training else 3))

    layer = Layer()
    assert [value_and_slope(layer.train(mode).apply_to) for mode in (True, False, True)] == [(2, 2), (3, 3), (2, 2)]


class Mode(enum.IntEnum):
    ONE, TWO = 1, 2


@dataclasses.dataclass(slots=True)
class Slotted:
    a: float = 1.0


class Settings:
    a = 1.0

    @property
    def hidden(self):
        return self.a

    def __call__(self, x):
        return x * self.hidden


class ByKey(dict):
    __getattr__ = dict.__getitem__


def _attribute(holder):
    return (lambda x: x * holder.a), lambda: setattr(holder, "a", 2.0)


def _item(holder, key):
    return (lambda x: x * float(holder[key])), lambda: holder.__setitem__(key, 2.0)


def _closure():
    a = Mode.ONE

    def change():
        nonlocal a
        a = Mode.TWO

    return (lambda x: x * a.value), change


def _indirect(wrap):
    settings = Settings()
    helper = wrap(settings)
    return (lambda x: helper(x)), lambda: setattr(settings, "a", 2.0)


def _buffer():
    module = torch.nn.Module()
    module.register_buffer("a", torch.ones(()))
    return (lambda x: x * module.a.item()), lambda: module.a.fill_(2)


def _by_key():
    settings = ByKey(a=1.0)
    return (lambda x: x * settings.a), lambda: settings.update(a=2.0)


def _absent():
    settings = types.SimpleNamespace()
    return (lambda x: x * getattr(settings, "a", 1.0)), lambda: setattr(settings, "a", 2.0)


def _module():
    module = types.ModuleType("configuration")
    module.a = 1.0
    return _attribute(module)


def _scheduler():
    optimizer = torch.optim.SGD([torch.ones(1)], lr=1.0)
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: step + 1.0)
    return (lambda x: x * scheduler.get_last_lr()[0]), lambda: (optimizer.step(), scheduler.step())


def _constructed():
    source = [1.0]

    class Helper:
        def __init__(self):
            self.k = source[0]

    return (lambda x: x * Helper().k), lambda: source.insert(0, 2.0)


def _context():
    variable = contextvars.ContextVar("a", default=1.0)
    return (lambda x: x * variable.get()), lambda: variable.set(2.0)


def _length():
    words = collections.UserList("a")
    return (lambda x: x * len(words)), lambda: words.append("b")


PLACES = {
    "scheduler": _scheduler,
    "constructed": _constructed,
    "context": _context,
    "length": _length,
    "array.array": lambda: _item(array.array("d", [1.0]), 0),
    "closure": _closure,
    "namespace": lambda: _attribute(types.SimpleNamespace(a=1.0)),
    "slot": lambda: _attribute(Slotted()),
    "class": lambda: _attribute(type("Fresh", (Settings,), {"a": 1.0})),
    "base class": lambda: _attribute(type("Fresh", (Settings,), {})),
    "module": _module,
    "dict": lambda: _item({"a": 1.0}, "a"),
    "mapping": lambda: _item(collections.UserDict(a=1.0), "a"),
    "list": lambda: _item([1.0], 0),
    "array": lambda: _item(np.ones(3), 1),
    "tensor": lambda: _item(torch.ones(3), 1),
    "buffer": _buffer,
    "by key": _by_key,
    "absent": _absent,
    "callable": lambda: _indirect(lambda settings: settings),
    "method": lambda: _indirect(lambda settings: settings.__call__),
    "partial": lambda: _indirect(lambda settings: functools.partial(lambda s, x: s(x), settings)),
    "default": lambda: _indirect(lambda settings: lambda x, s=settings: s(x)),
}


@pytest.mark.parametrize("place", PLACES)
def test_a_number_is_followed_wherever_it_is_kept(place):
    function, change = PLACES[place]()
    operator = ow.operator(function)
    assert operator(ONE) == operator(ONE) == 1
    change()
    assert operator(ONE) == 2


def test_an_earlier_state_and_an_unread_change_trace_nothing():
    settings, traces = types.SimpleNamespace(a=1.0, step=0), iter(range(100))

    @ow.operator
    def scaled(x):
        next(traces)
        return x * settings.a

    for settings.step, settings.a in enumerate([1.0, 2.0, float("1"), 2.0]):
        assert scaled(ONE) == settings.a
    assert next(traces) == 2


def test_a_module_trains_on_one_trace_compiled_or_not():
    traces = iter(range(100))

    class Layer(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.weight, self.settings = torch.nn.Parameter(torch.ones(4)), {"shift": 0.5, "step": 0}

            @ow.operator
            def scaled(x, weight):
                next(traces)
                return x * weight / self.weight.shape[0] + self.settings["shift"]

            self.scaled = scaled

        def forward(self, x):
            return self.scaled(x, self.weight)

    layer = Layer()
    optimizer, compiled = torch.optim.SGD(layer.parameters(), lr=1), torch.compile(layer, backend="aot_eager")
    for call in (layer, layer, compiled, compiled):
        layer.settings["step"] += 1
        call(torch.ones(4)).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
    assert layer.weight.tolist() == [0] * 4
    assert next(traces) == 1


def test_a_change_that_leaves_the_trace_as_it_was_does_not_stop_a_compiled_graph():
    settings = {"a": 1.0, "step": 0}
    scaled = ow.operator(lambda x: x * settings.get("a"))
    compiled = torch.compile(lambda x: scaled(x) + 1, backend="aot_eager", fullgraph=True)
    for settings["step"] in range(3):
        assert compiled(torch.ones(1)) == 2


def test_a_change_that_only_a_later_trace_feels(set_a):
    @ow.operator
    def scaled(x, *, uses_a: bool):
        return x * A if uses_a else +x

    for a, uses_a, expected in [(1.0, False, 1), (2.0, False, 1), (2.0, True, 2), (1.0, True, 1)]:
        set_a(a)
        assert scaled(ONE, uses_a=uses_a) == expected


def test_objects_that_answer_to_any_name_or_are_huge():
    class Endless:
        def __getattr__(self, name):
            return 2.0 if name == "a" else Endless()

    endless, huge = Endless(), np.broadcast_to(np.float32(1), (10**6, 10**6))
    assert ow.operator(lambda x: x * endless.b.a * (lambda e: e.a)(endless) * huge.ndim)(ONE) == 8


def test_a_rule_is_traced_with_its_forward_call(set_a):
    ruled, x = ow.operator(gradient=lambda x, grad: A * grad)(lambda x: A * x), torch.ones(1, requires_grad=True)
    y = ruled(x)
    set_a(5.0)
    assert torch.autograd.grad(y, x)[0] == 1


def test_a_value_that_keeps_changing_is_pointed_out(set_a):
    scaled = ow.operator(lambda x: A * x)
    with pytest.warns(UserWarning, match="Pass that value as an attribute"):
        for a in range(20):
            set_a(a)
            assert scaled.reference(ONE)["y"] == a


def test_a_compiled_graph_is_never_stale(set_a):
    scaled = ow.operator(lambda x: A * x)
    compiled = torch.compile(lambda x: scaled(x) + 1, backend="aot_eager", fullgraph=True)
    assert compiled(torch.ones(1)) == 2
    set_a(2.0)
    with pytest.raises(ow.ArgumentError, match="has changed since PyTorch traced"):
        compiled(torch.ones(1))
    torch.compiler.reset()
    assert compiled(torch.ones(1)) == 3
