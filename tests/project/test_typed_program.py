"""What mypy is told about the results is true, and the overloads match the functions."""

import ast
import importlib.util
import inspect
import re
from pathlib import Path
from typing import Any, get_args, get_origin

import numpy as np
import pytest
from subprocesses import ROOT

import pygpuprim as gp
from pygpuprim._base import typed


def is_instance(value, hint):
    origin, parts = get_origin(hint), get_args(hint)
    if hasattr(origin, "__value__"):  # a `type` statement, as NDArray is in newer NumPy
        origin = get_origin(origin.__value__)
    if origin is tuple:
        return len(value) == len(parts) and all(map(is_instance, value, parts))
    if origin not in (None, dict, np.ndarray) and parts[1:] == (Any,):  # an array or a scalar
        return is_instance(value, parts[0])
    return hint is Any or isinstance(value, origin or hint)


def checked(value, hint):
    assert is_instance(value, hint)
    return value


@pytest.mark.parametrize("part", ["on_the_host", pytest.param("on_a_gpu", marks=pytest.mark.gpu)])
def test_the_asserted_types_hold_when_it_runs(part):
    spec = importlib.util.spec_from_file_location("p", Path(__file__).with_name("typed_program.py"))
    spec.loader.exec_module(program := importlib.util.module_from_spec(spec))
    assert not is_instance((np.ones(1), 1.0), tuple[program.Host, program.Host | Any])
    program.assert_type = checked
    getattr(program, part)(np.array([[1.0, 2.0], [3.0, 4.0]]), np.array([1, 0]))


STUB = ast.parse((ROOT / "pygpuprim/_base/typed.pyi").read_text())
CLASSES = {node.name: node for node in STUB.body if isinstance(node, ast.ClassDef)}


def with_inherited(name):
    bases = [getattr(base, "value", base).id for base in CLASSES[name].bases]
    inherited = [node for base in bases if base in CLASSES for node in with_inherited(base)]
    return CLASSES[name].body + inherited


def overloads(name):
    """The positional and the keyword parameters of each but the last, which is the function's."""
    for node in with_inherited(name):
        if getattr(node, "name", None) == "__call__" and not node.args.vararg:
            keywords = [own.arg for own in node.args.kwonlyargs]
            if node.args.kwarg:
                options = re.match(r"Unpack\[(\w+)", ast.unparse(node.args.kwarg.annotation))[1]
                keywords += [field.target.id for field in with_inherited(options)]
            yield [own.arg for own in node.args.args[1:]], keywords


def test_an_overload_takes_only_what_its_function_does():
    generator = gp.random.Generator()
    methods = gp.gt(0).__call__, generator.random, generator.standard_normal, generator.integers
    used = {"Operator"}
    for function in *filter(inspect.isfunction, (getattr(gp, n) for n in gp.__all__)), *methods:
        if found := re.match(r"\s*@typed\.(\w+)", inspect.getsource(function)):
            used.add(found[1])
            own = inspect.signature(function)
            for positional, keywords in overloads(found[1]):
                bound = own.bind(*positional, **{name: name for name in keywords})
                assert list(bound.arguments) == list(bound.arguments.values())
    at_run_time = {name for name in vars(typed) if name[0] != "_"}
    assert used == at_run_time == {name for name in CLASSES if name[0] != "_"}
