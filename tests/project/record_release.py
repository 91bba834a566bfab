"""What a release promises: its public signatures, and pickles with what they must still do.

Run it in a checkout of the release, and keep what it prints as releases/VERSION.json:

    PYTHONPATH=.:tests/support python tests/project/record_release.py

It uses the fake device, so that it needs no GPU. Every timing in it is made up.
"""

import argparse
import base64
import functools
import importlib
import inspect
import json
import operator
import pickle

import numpy as np

MODULES = ["pygpuprim", "pygpuprim.random", "pygpuprim.dask", "pygpuprim.labs"]
PROTOCOLS = [2, 5]
_DATA = np.array([[1e100, 0.1, np.nan], [1.0, -0.0, 3.0], [1e-100, 2.5, 4.0], [7e50, 1e9, 5.0]])
_ITEMS = np.array([np.nan, -np.inf, -1, 0, 0.1, 2, 3, 2**24 + 2], "f4")


def resolve(path):
    module, _, name = path.partition(":")
    return operator.attrgetter(name)(importlib.import_module(module))


def parameters(function):
    """(name, kind, default) for each; a default that is a private marker shows as "..."."""

    def default(value):
        return (
            None
            if value is inspect.Parameter.empty
            else "..."
            if type(value) is object
            else repr(value)
        )

    found = inspect.signature(function).parameters.values()
    return [[each.name, each.kind.name, default(each.default)] for each in found]


def _members(kind):
    def is_public(name, member):
        is_special = name.startswith("__") and name not in ("__new__", "__repr__", "__reduce__")
        is_ours = inspect.isfunction(member) and "/pygpuprim/" in member.__code__.co_filename
        return (is_special and is_ours) or not name.startswith("_")

    return [name for name, member in vars(kind).items() if is_public(name, member)]


def signatures():
    """The parameters of each public function and method, and None for any other public name."""
    paths = [f"{name}:{own}" for name in MODULES for own in importlib.import_module(name).__all__]
    for path in list(paths):
        if inspect.isclass(resolve(path)):
            paths += [f"{path}.{member}" for member in _members(resolve(path))]
    return {
        path: parameters(resolve(path)) if inspect.isroutine(resolve(path)) else None
        for path in paths
    }


def commands():
    """The arguments of each command of the command line."""
    from pygpuprim.__main__ import _parser

    (found,) = (each for each in _parser()._actions if isinstance(each, argparse._SubParsersAction))
    return {
        name: [(action.option_strings or [action.dest])[-1] for action in parser._actions]
        for name, parser in found.choices.items()
    }


def _exactly(values):
    array = np.asarray(values)
    return f"{array.dtype.name}{list(array.shape)} {array.tobytes().hex()}"


def _of_stats(stats):
    twice = stats.merge(stats)
    values = stats.count, stats.sum, stats.mean, stats.min, stats.max, stats.var(), stats.std(1)
    table = repr(stats).partition("\nstd has")[0]
    return [table, *map(_exactly, [*values, twice.sum, twice.var()])]


def _of_generator(generator):
    draws = generator.random(3, "f4"), generator.random(2), generator.standard_normal(3)
    return [*map(_exactly, [*draws, generator.integers(-5, 2**40, 3)]), repr(generator)]


def _of_config(settings):
    import pygpuprim as gp

    with gp.config(threads=7):
        with settings:
            pass
        return [repr(settings), gp.config().threads]


def _of_record(record):
    return [type(record).__name__, list(record._fields), list(record)]


# What each kind of pickled thing must still do, as JSON's types.
BEHAVIOURS = {
    "stats": _of_stats,
    "predicate": lambda predicate: _exactly(predicate(_ITEMS, device="cpu")),
    "generator": _of_generator,
    "config": _of_config,
    "record": _of_record,
    "result": lambda result: [repr(result), result.to_dict()],
    "experiment": lambda experiment: [experiment.table(), experiment.to_dict()],
    "error": lambda error: [type(error).__name__, str(error), error.code],
    "function": lambda function: _exactly(function(_DATA[:, :2])),
}


def behaviour(name, loaded):
    return json.loads(json.dumps(BEHAVIOURS[name.split()[0]](loaded)))


def samples():
    """The first word of each name is its kind of behaviour."""
    import pygpuprim as gp

    def returned_by(function, name):  # these classes have no public name in every release
        return function.__globals__[name]

    used = gp.random.Generator(2026)
    used.random(5, "f4")  # leaves half a word over
    spans = [returned_by(gp.overlap_demo, "Span")(0, "upload", 0.5, 2.0)]
    overlap = returned_by(gp.overlap_demo, "OverlapResult")(
        "made up", 2, 64, 1, {"sequential": spans}
    )
    row = {"rung": "naive", "at": None, "ms": 2.0, "work": 10**6, "occupancy": 0.5}
    experiment = {
        "title": "Made up",
        "peak": 100.0,
        "rows": [row, row | {"rung": "tiled", "ms": 1.0}],
    }
    lab = gp.labs.LabResult.from_dict(
        {"name": "reduce", "gpu": "made up", "experiments": [experiment], "notes": ["A note."]}
    )
    with gp.config(threads=3, chunk_bytes=4096) as settings:
        gp.sum(_DATA, device="cpu")
    return {
        "stats of columns": gp.stats(_DATA, 0, where=gp.notnan()),
        "stats of float32": gp.stats(_ITEMS, where=gp.isfinite()),
        "stats of integers": gp.stats(np.arange(-6, 6, dtype="i2").reshape(2, 3, 2) * 999, 1),
        "stats of bool": gp.stats([True, False, True]),
        "predicate with every operator": (gp.between(0, 2) & gp.ne(0))
        | gp.isnan()
        | (~gp.isfinite() & gp.lt(0))
        | gp.gt(2**24 + 1),
        "predicate with a NumPy scalar": gp.gt(np.float64(0.1)),
        "generator unused": gp.random.Generator(7),
        "generator used": used,
        "config": settings,
        "record of last_run": gp.last_run()._replace(seconds=0.25),
        "record of memory_usage": gp.memory_usage()._replace(pinned=1, device=3, device_in_use=2),
        "record of devices": gp.devices()[0],
        "record of a span": spans[0],
        "record of a row": lab.experiments[0].rows[0],
        "result of overlap_demo": overlap,
        "result of a lab": lab,
        "experiment": lab.experiments[0],
        "error": gp.NoDeviceError("no driver", 35),
        "function with arguments": functools.partial(gp.sum, axis=0),
        "function with a predicate": functools.partial(gp.copy_if, cond=gp.gt(0)),
    }


def _encoded(thing, protocol):
    return base64.b64encode(pickle.dumps(thing, protocol)).decode()


def main():
    import fake_device

    fake_device.install()
    pickles = {}
    for name, sample in samples().items():
        stored = [_encoded(sample, protocol) for protocol in PROTOCOLS]
        pickles[name] = {"stored": stored, "behaviour": behaviour(name, sample)}
    found = signatures()  # last, since importing Dask changes how exceptions pickle
    named = [p for p in found if inspect.isfunction(resolve(p)) or inspect.isclass(resolve(p))]
    sections = {
        "signatures": found,
        "commands": commands(),
        "pickled names": {path: _encoded(resolve(path), 4) for path in named},
        "pickles": pickles,
    }
    lines = [  # an entry to a line
        f'"{title}": {{\n'
        + ",\n".join(f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in own.items())
        for title, own in sections.items()
    ]
    print("{\n" + "\n},\n".join(lines) + "\n}\n}")


if __name__ == "__main__":
    main()
