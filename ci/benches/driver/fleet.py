"""Writes a made-up fleet's machines and records, for the benchmark and the browser test."""

import json
from pathlib import Path

BUILT_IN = Path(__file__).resolve().parents[3] / "capabilities/machines"
MACHINES = 30
BINARIES = 20
SHARDS = 3
# These tests do not exist, so there is no real bug to cite.
FIXTURE_BUG = "BENCH-7301"


def machines():
    """The built-in machines over and over, by the names of their lanes."""
    files = sorted(BUILT_IN.glob("*.json"))
    chosen = (files[i % len(files)] for i in range(MACHINES))
    return {f"{file.stem}-{i:02}": json.loads(file.read_text()) for i, file in enumerate(chosen)}


def failure(verdict, message, **more):
    return {"verdict": verdict, "outcome": {"failed": ["fail", message]}, **more}


def fate(test, machine, red):
    """A plan and a judgement. Of 1,000 tests, 10 run nowhere, and if `red`, 1 fails once."""
    place = {"file": "tests/gpu.rs", "line": test + 1}
    if test % 100 == 7 or test % 1000 and (test // 10 + machine) % 4 == 0:
        text = f"needs gpu.memory >= {test % 40 + 1}GiB, which machine {machine} lacks"
        return {"skip": {"text": text, "place": place}}, None
    if red and test % 1000 == 0 and machine == 0:
        return "run", failure("fail", f"wrong sum in case {test}")
    if test % 50 == 3:
        return {"xfail": [FIXTURE_BUG]}, failure("xfail", "on purpose", bug=FIXTURE_BUG, rule=place)
    return "run", {"verdict": "pass", "outcome": "passed"}


def shard_records(lane, machine, fates, shard):
    """As in a real run, each shard plans every test."""
    run = {"format": 2, "run": f"{lane}-{shard}", "time": 0, "lane": lane}
    yield {"start": {**run, "shard": f"{shard + 1}/{SHARDS}"}}
    selected = {}
    for test, plan, _ in fates:
        if test["binary"] not in selected:
            selected[test["binary"]] = []
            yield {"suite": {**run, "binary": test["binary"], "machine": machine}}
        yield {"plan": {**test, "plan": plan}}
    code = 0
    for test, _, judgement in fates[shard::SHARDS]:
        selected[test["binary"]].append(test["test"])
        if judgement:
            result = {**test, "judgement": judgement, "devices": [0], "seconds": 0.012345678}
            if judgement["verdict"] != "pass":
                result["output"] = "launching the kernel\n" * 10
            code = 100 if judgement["verdict"] == "fail" else code
            yield {"result": result}
    yield {"seal": {"filtered": False, "selected": selected, "exit": code}}


def write_records(path, records):
    encode = json.JSONEncoder(separators=(",", ":")).encode
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(encode(record) + "\n" for record in records))


def write_fleet(folder, count, red):
    tests = [
        {
            "binary": f"suite::part_{i * BINARIES // count:02}",
            "test": f"memory::copies::case_{i:05}",
        }
        for i in range(count)
    ]
    for index, (lane, machine) in enumerate(machines().items()):
        fates = [(test, *fate(i, index, red)) for i, test in enumerate(tests)]
        for shard in range(SHARDS):
            records = shard_records(lane, machine, fates, shard)
            write_records(folder / f"{lane}-{shard}.jsonl", records)
