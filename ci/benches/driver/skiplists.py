"""A workspace with long skiplists, and the records of two machines, for `gpugate skiplist`."""

import json

from fleet import BUILT_IN, FIXTURE_BUG, failure, write_records

BINARY = "bench::gpu"


def name(index):
    return f"module_{index // 50}::test_{index:06}_of_kernel"


def entry(index):
    pattern = name(index).replace("_of_kernel", "*" if index % 40 == 0 else "_of_kernel")
    return (
        f'# Note {index}.\n[[xfail]]\ntests = ["{pattern}"]\nbinary = "{BINARY}"\n'
        f'when = "gpu.arch == turing"\nbug = "{FIXTURE_BUG}"\nmatches = "known"\n'
        'reason = "a fixture"\n'
    )


def judgement(index, lane):
    """On the T4, half of the entries' tests pass, and as many others fail in 100 new ways."""
    if lane == "t4" and index % 8 == 0:
        return {"verdict": "unexpected_pass", "outcome": "passed"}
    if lane == "t4" and index % 8 == 4:
        return failure("xfail", "known", bug=FIXTURE_BUG)
    if lane == "t4" and index % 8 == 1:
        return failure("fail", f"cause{index // 8 % 100} at {index:#x}")
    return {"verdict": "pass", "outcome": "passed"}


def write(root, tests):
    """Writes lanes and records of so many tests. Returns a list with an entry for one in four."""
    for folder in ("skiplists", "ci/machines"):
        (root / folder).mkdir(parents=True)
    for lane in ("t4", "l4"):
        saved = json.loads((BUILT_IN / f"{lane}.json").read_text())
        suite = {"tests": {BINARY: [name(index) for index in range(tests)]}, "body_skips": {}}
        (root / f"ci/machines/{lane}.json").write_text(json.dumps({**saved, "suite": suite}))
        first = {"format": 1, "run": lane, "time": 1, "binary": BINARY, "lane": lane}
        records = [{"suite": {**first, "machine": saved}}]
        for index in range(tests):
            test = {"binary": BINARY, "test": name(index)}
            result = {"judgement": judgement(index, lane), "devices": [0], "seconds": 0.1}
            records += [{"plan": {**test, "plan": "run"}}, {"result": {**test, **result}}]
        write_records(root / f"runs/{lane}.jsonl", records)
    return "\n".join(entry(index) for index in range(0, tests, 4))
