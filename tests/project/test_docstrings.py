"""Every public name has a numpydoc docstring that matches its signature, and real types."""

import doctest
import importlib
import importlib.util
import inspect
import re

import numpy as np
import pytest
from subprocesses import ROOT, run_python

import pygpuprim as gp
from pygpuprim._base.docstrings import SHARED, documented

SECTIONS = [
    "Parameters",
    "Attributes",
    "Returns",
    "Raises",
    "Warns",
    "See Also",
    "Notes",
    "Examples",
]
# Users get these from functions, and never call the class.
NOT_CONSTRUCTED = {"Predicate", "records.Config"}
MAY_BE_ANY = {("records.restore", "kind"), ("records.restore", "return")}
MAY_BE_ANY |= {("DeviceArray.item", "return")}


def members(kind):
    for name in dir(kind):
        member = inspect.getattr_static(kind, name)
        member = getattr(member, "__func__", member)
        is_ours = isinstance(member, property) or (
            inspect.isfunction(member) and "pygpuprim" in member.__code__.co_filename
        )
        if is_ours and (name == "__call__" or not name.startswith("_")):
            yield name, member


def public():
    modules = ["", "random.", "labs.", "records."]
    for prefix in modules + ["dask."] * bool(importlib.util.find_spec("dask")):
        module = importlib.import_module(f"pygpuprim.{prefix}".rstrip("."))
        for name in module.__all__:
            yield prefix + name, (thing := getattr(module, name))
            if inspect.isclass(thing):
                yield from ((f"{prefix}{name}.{own}", member) for own, member in members(thing))


PUBLIC = dict(public())
CALLABLES = [name for name, own in PUBLIC.items() if callable(own) and name not in NOT_CONSTRUCTED]


def sections(thing):
    """The text before the first heading, and then each section by its heading."""
    summary, *rest = re.split(r"\n\n(.+)\n-{3,}\n", inspect.cleandoc(thing.__doc__ or ""))
    return summary, dict(zip(rest[::2], rest[1::2], strict=True))


def parameters(thing):
    return [own for own in inspect.signature(thing).parameters.values() if own.name != "self"]


def faults_of_form(thing):
    summary, found = sections(thing)
    if not re.match(r"[A-Z].*\.(\n\n|\Z)", summary):
        yield "the summary is not one line"
    if list(found) != [heading for heading in SECTIONS if heading in found]:
        yield "a section is unknown or out of order"
    if "$" in (thing.__doc__ or ""):
        yield "shared text is not filled in"


def faults_of_signature(thing):
    found = sections(thing)[1]
    entries = re.findall(r"^(\S.*?)(?: : .+)?\n    \S", found.get("Parameters", ""), re.M)
    described = [name.lstrip("*") for entry in entries for name in entry.split(", ")]
    if described != [own.name for own in parameters(thing) if own.name != "cls"]:
        yield "the parameters differ"
    gives = inspect.isfunction(thing) and thing.__annotations__.get("return") != "None"
    if gives != ("Returns" in found):
        yield "Returns does not match"


def untyped(thing):
    named = [own for own in parameters(thing) if own.name not in ("cls", "args", "options")]
    hints = {own.name: own.annotation for own in named}
    if inspect.isfunction(thing) and (named or not parameters(thing)):
        hints["return"] = inspect.signature(thing).return_annotation
    vague = "Any", "Any | None", "object", inspect.Parameter.empty
    return [name for name, hint in hints.items() if getattr(hint, "__forward_arg__", hint) in vague]


def test_members_and_submodules_are_found():
    expected = {"sum", "Expr.sum", "Stats.min", "Predicate.__call__", "labs.LabResult.from_dict"}
    assert expected | {"random.Generator.integers", "records.Run"} <= set(PUBLIC)


@pytest.mark.parametrize("name", PUBLIC)
def test_a_docstring_has_numpydocs_form(name):
    assert not list(faults_of_form(PUBLIC[name]))


@pytest.mark.parametrize("name", CALLABLES)
def test_a_docstring_describes_exactly_its_signature(name):
    assert not list(faults_of_signature(PUBLIC[name]))


@pytest.mark.parametrize("name", CALLABLES)
def test_arguments_and_results_have_types(name):
    assert {(name, own) for own in untyped(PUBLIC[name])} <= MAY_BE_ANY


@pytest.mark.parametrize(
    "name", [name for name, own in PUBLIC.items() if "." in name and ">>>" in (own.__doc__ or "")]
)
def test_the_examples_of_members_and_submodules_run(name):
    names = {"gp": gp, "np": np}
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, names, name, None, 0)
    assert doctest.DocTestRunner().run(example).failed == 0


def test_the_checks_notice_faults():
    def careless(x: "Any", axis, keepdims: "bool") -> "Any":  # noqa: F821
        """Two lines
        of summary.

        Examples
        --------
        >>> 1

        Parameters
        ----------
        $x $axis
        """

    assert len(list(faults_of_form(careless))) == 3
    assert documented(careless) is careless
    assert len(list(faults_of_form(careless))) == 2
    assert len(list(faults_of_signature(careless))) == 2
    assert untyped(careless) == ["x", "axis", "return"]


def test_all_shared_text_is_used():
    source = "".join(path.read_text() for path in ROOT.glob("pygpuprim/**/*.py"))
    assert set(re.findall(r"\$([\w.]+)", source)) == set(SHARED)


def test_it_works_without_docstrings():
    script = "import pygpuprim as gp; print(gp.sum.__doc__, gp.median([1, 3]), gp.random.__doc__)"
    assert run_python("-OO", "-c", script).stdout == "None 2.0 None\n"
