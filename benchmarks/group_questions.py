"""Questions 1 to 7 of the group-by task in H2O.ai's db-benchmark, on data of its description."""

from __future__ import annotations

import statistics
from typing import Any

import numpy as np

from benchmarks.engines import DEVICES, Engines, Question, drawn
from benchmarks.harness import heading, peer


def _of(op: str, *names: str) -> dict[str, tuple[str, str]]:
    return {f"{op}_{name}": (name, op) for name in names}


QUESTIONS = [
    Question(["id1"], _of("sum", "v1")),
    Question(["id1", "id2"], _of("sum", "v1")),
    Question(["id3"], _of("sum", "v1") | _of("mean", "v3")),
    Question(["id4"], _of("mean", "v1", "v2", "v3")),
    Question(["id6"], _of("sum", "v1", "v2", "v3")),
    Question(["id4", "id5"], _of("median", "v3") | _of("std", "v3")),
    Question(["id3"], _of("max", "v1") | _of("min", "v2")),
]


def _table(pandas: Any) -> Any:
    def from_1_to(most: int, seed: int) -> Any:
        return drawn(lambda rng, rows: rng.integers(1, most + 1, rows, np.int32), seed)

    def categories(most: int, seed: int) -> Any:
        labels = [f"id{number:010}" for number in range(most)]
        return pandas.Categorical.from_codes(from_1_to(most, seed) - 1, labels)

    sizes = 100, 100, 10**6
    columns = {f"id{i + 1}": categories(size, i) for i, size in enumerate(sizes)}
    columns |= {f"id{i + 4}": from_1_to(size, i + 3) for i, size in enumerate(sizes)}
    columns |= {"v1": from_1_to(5, 6), "v2": from_1_to(15, 7)}
    columns["v3"] = drawn(lambda rng, rows: rng.uniform(0, 100, rows).round(6), 8)
    return pandas.DataFrame(columns, copy=False)


def db_benchmark() -> None:
    heading("db-benchmark's group-by questions, 10^8 rows on the host")
    if not (pandas := peer("pandas", False)):
        print("  not measured, since it needs pandas")
        return
    engines = Engines(_table(pandas), loads=True)
    ratios = [engines.compare(f"question {i}", own) for i, own in enumerate(QUESTIONS, 1)]
    for device in DEVICES:
        mean = np.exp(statistics.mean(np.log([own[device] for own in ratios])))
        print(f"  geometric mean beside the faster engine, {device}: {mean:.2f}x")
