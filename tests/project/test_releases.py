"""Programs written against a release keep working, and what they stored keeps loading."""

import base64
import json
import pickle
from pathlib import Path

import pytest
from record_release import behaviour, commands, parameters, resolve

RELEASES = {
    path.stem: json.loads(path.read_text())
    for path in Path(__file__).with_name("releases").glob("*.json")
}


def entries(section):
    return [
        pytest.param(name, entry, id=f"{version} {name}")
        for version, release in RELEASES.items()
        for name, entry in release[section].items()
    ]


def public(path):
    if path.startswith("pygpuprim.dask"):
        pytest.importorskip("dask.array")
    return resolve(path)


def loaded(stored):
    return pickle.loads(base64.b64decode(stored))


def accepts_every_call_of(released, current):
    """New parameters need defaults, and if they are positional, come last."""

    def positional(own):
        return [each for each in own if each[1] != "KEYWORD_ONLY"]

    return (
        all(each in current for each in released)
        and positional(current)[: len(positional(released))] == positional(released)
        and all(default is not None for *_, default in (p for p in current if p not in released))
    )


def test_the_first_release_is_held():
    assert [len(section) for section in RELEASES["0.1.0"].values()] == [127, 5, 109, 20]


def test_a_changed_signature_is_noticed():
    released = parameters(lambda x, axis=None, *, out=None: 0)
    assert accepts_every_call_of(
        released, parameters(lambda x, axis=None, n=1, *, out=None, k=2: 0)
    )
    for changed in (
        lambda a, axis=None, *, out=None: 0,
        lambda x, axis=0, *, out=None: 0,
        lambda x, *, axis=None, out=None: 0,
        lambda x, n=1, axis=None, *, out=None: 0,
        lambda x, axis=None, *, out=None, k: 0,
        lambda x, axis=None: 0,
    ):
        assert not accepts_every_call_of(released, parameters(changed))


@pytest.mark.parametrize(("path", "released"), entries("signatures"))
def test_signature(path, released):
    current = public(path)
    module, _, name = path.partition(":")
    assert name.split(".")[0] in resolve(f"{module}:__all__")
    assert released is None or accepts_every_call_of(released, parameters(current))


@pytest.mark.parametrize(("command", "released"), entries("commands"))
def test_command(command, released):
    assert set(released) <= set(commands()[command])


@pytest.mark.parametrize(("path", "stored"), entries("pickled names"))
def test_a_pickled_function_or_class_loads_as_itself(path, stored):
    assert public(path) is loaded(stored)


@pytest.mark.parametrize(("name", "released"), entries("pickles"))
def test_a_pickle_loads_and_gives_the_same_results(name, released):
    for stored in released["stored"]:
        assert behaviour(name, loaded(stored)) == released["behaviour"]
