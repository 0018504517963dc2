"""Writes made-up runs, record by record."""

import json
from pathlib import Path
from typing import Any

import fleet

Json = dict[str, Any]

BINARY = "kernels::gpu"
PASSED: Json = {"verdict": "pass", "outcome": "passed"}
# When every run begins, in seconds since 1970.
START = 1_800_000_000


def built_in(name: str) -> Json:
    machine: Json = json.loads((fleet.BUILT_IN / f"{name}.json").read_text())
    return machine


def failed(message: str, verdict: str = "fail", **more: object) -> Json:
    return {"verdict": verdict, "outcome": {"failed": ["fail", message]}, **more}


def moment(seconds: float) -> int:
    """The timestamp of so many seconds into a run."""
    return START * 1_000_000 + round(seconds * 1e6)


class Run:
    """A sealed run of one binary, which selected all of its tests."""

    def __init__(self, lane: str, machine: Json, binary: str = BINARY) -> None:
        self.lane, self.binary = lane, binary
        self.selected: list[str] = []
        run = {"format": 2, "run": f"run-{lane}", "time": START, "lane": lane}
        self.records: list[Json] = [
            {"start": {**run, "shard": None}},
            {"suite": {**run, "binary": binary, "machine": machine}},
        ]

    def add(self, kind: str, **fields: object) -> None:
        self.records.append({kind: {"binary": self.binary, **fields}})

    def plan(self, test: str, plan: object = "run", **more: object) -> None:
        self.selected.append(test)
        self.add("plan", test=test, plan=plan, **more)

    def skip(self, test: str, why: str, **more: object) -> None:
        place = {"file": "skiplists/gpu.toml", "line": 12}
        self.plan(test, {"skip": {"text": why, "place": place, **more}})

    def result(self, test: str, judgement: Json = PASSED, **more: object) -> None:
        fields = {"devices": [0], "seconds": 0.002, **more}
        self.add("result", test=test, judgement=judgement, **fields)

    def test(self, test: str, judgement: Json = PASSED, **more: object) -> None:
        self.plan(test)
        self.result(test, judgement, **more)

    def problem(self, kind: str, text: str, fix: str) -> None:
        self.records.append({"problem": {"kind": kind, "text": text, "fix": fix}})

    def write(self, folder: Path) -> None:
        seal = {"seal": {"filtered": False, "selected": {self.binary: self.selected}, "exit": 0}}
        fleet.write_records(folder / f"{len(list(folder.iterdir()))}.jsonl", [*self.records, seal])
