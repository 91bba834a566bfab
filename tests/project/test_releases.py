"""Programs written against a release keep working, and what they stored keeps loading."""

import base64
import json
import pickle
import pickletools
from pathlib import Path

import pytest
from record_release import behaviour, commands, parameters, resolve
from subprocesses import run_script

import pygpuprim as gp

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


def assert_names_only_public_paths(thing):
    operations = pickletools.genops(pickle.dumps(thing, 4))
    strings = [text for _, text, _ in operations if isinstance(text, str)]
    modules = [text for text in strings if text.split(".")[0] == "pygpuprim"]
    assert modules
    assert not [module for module in modules if "._" in module]


@pytest.mark.parametrize(("path", "stored"), entries("pickled names"))
def test_a_function_or_class_is_pickled_by_its_public_name(path, stored):
    assert_names_only_public_paths(public(path))
    assert pickle.loads(pickle.dumps(public(path))) is public(path)


@pytest.mark.parametrize(("name", "released"), entries("pickles"))
def test_a_new_pickle_names_only_public_paths(name, released):
    thing = loaded(released["stored"][-1])
    assert_names_only_public_paths(thing)
    for protocol in range(2, pickle.HIGHEST_PROTOCOL + 1):
        assert behaviour(name, pickle.loads(pickle.dumps(thing, protocol))) == released["behaviour"]


def test_a_record_from_a_later_version_is_refused():
    load, (kind, version, fields) = gp.memory_usage().__reduce__()
    assert version == 1
    with pytest.raises(ValueError, match="MemoryUsage was pickled in format 2; upgrade"):
        load(kind, 2, fields)


def test_what_loads_on_first_use_is_listed_and_pickles_by_its_public_name():
    run_script("""
        import pickle, sys
        assert "overlap_demo" in dir(gp)
        assert not {"pygpuprim.records", "pygpuprim._tools"} & set(sys.modules)
        assert pickle.loads(b"cpygpuprim._placement\\nRun\\n.").__module__ == "pygpuprim.records"
    """)
    for thing in "gp.memory_usage()", "gp.overlap_demo":
        run_script(f"import pickle; assert b'pygpuprim._' not in pickle.dumps({thing})")
