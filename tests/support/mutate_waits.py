"""Shows that the fake device can fail: removes each wait from the core in turn, and expects a
test to notice. Run it as `make test-waits`."""

import dataclasses
import os
import re
import subprocess
import sys

import fake_device

from buildtools import native

WAIT = re.compile(r"\w+\.(\w*synchronize|stream_wait)\(|(?<!gp_status )gp_stream_follow\(")
# As many as there are. With fewer, a rename or a move has hidden some from the pattern.
FEWEST_WAITS = 27
FOLDER = native.ROOT / "build" / "mutant"
TESTS = [
    "tests/interop/test_foreign_streams.py",
    *(f"tests/runtime/test_{name}.py" for name in ("streams", "memory", "failures", "pipeline")),
    "tests/runtime/test_group_table.py",
]
# The waits of this file are reached only where there are no pools.
BLOCK_CACHE = native.ROOT / "csrc" / "runtime" / "block_cache.c"


def first_failure(units, without_pools):
    native.build(FOLDER / "_core.abi3.so", units, [])
    command = [sys.executable, "-m", "pytest", "--fake-gpu", "-xq", "--tb=no", "-rfE"]
    done = subprocess.run(
        [*command, *(["tests/runtime/test_block_cache.py"] if without_pools else TESTS)],
        env=os.environ
        | {fake_device.BUILT: str(FOLDER / "_core.abi3.so")}
        | {"PYGPUPRIM_HIDE": "memory-pools" * without_pools},
        capture_output=True,
        text=True,
        check=False,
    )
    failed = re.search(r"^(?:FAILED|ERROR) \S+::(\w+)", done.stdout, re.MULTILINE)
    if done.returncode < 0:
        return "a crash"
    if done.returncode and not failed:
        sys.exit(done.stdout + done.stderr)
    return failed and failed[1]


def waits_in(units):
    core = [unit for unit in units if unit.source.is_relative_to(native.ROOT / "csrc")]
    found = [(unit, wait) for unit in core for wait in WAIT.finditer(unit.source.read_text())]
    if len(found) < FEWEST_WAITS:
        sys.exit(f"found {len(found)} waits, but the core has at least {FEWEST_WAITS}")
    return found


def without(unit, wait):
    mutant = dataclasses.replace(unit, source=FOLDER / unit.source.name, flags=[*unit.flags, "-w"])
    before, after = wait.string[: wait.start()], wait.string[wait.end() :]
    mutant.source.write_text(f"#define SKIPPED(...) GP_OK\n{before}SKIPPED({after}")
    return mutant


def main():
    FOLDER.mkdir(parents=True, exist_ok=True)
    units, survivors = fake_device.units(), 0
    waits = waits_in(units)
    if failure := first_failure(units, False) or first_failure(units, True):
        sys.exit(f"{failure} fails with every wait in place")
    for unit, wait in waits:
        mutant = [without(unit, wait) if own is unit else own for own in units]
        failure = first_failure(mutant, unit.source == BLOCK_CACHE)
        line = wait.string.count("\n", 0, wait.start()) + 1
        print(f"{unit.source.name}:{line}: {failure or 'NOT NOTICED'}", flush=True)
        survivors += not failure
    sys.exit(f"{survivors} waits can be removed unnoticed" if survivors else 0)


if __name__ == "__main__":
    main()
