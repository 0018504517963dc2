"""Long skiplists, and a workspace with two machines' records for `gpugate skiplist`."""

import json

from fleet import BUILT_IN, FIXTURE_BUG, failure, write_records

BINARY = "bench::gpu"
ON_T4 = "gpu.arch == turing"


def name(index):
    return f"module_{index // 50}::test_{index:06}_of_kernel"


def pattern(index: int) -> str:
    return name(index).replace("_of_kernel", "*" if index % 40 == 0 else "_of_kernel")


def entry(tests: str, binary: str | None, when: str) -> str:
    confined = f'binary = "{binary}"\n' if binary else ""
    return (
        f'# A note.\n[[xfail]]\ntests = ["{tests}"]\n{confined}when = "{when}"\n'
        f'bug = "{FIXTURE_BUG}"\nmatches = "known"\nreason = "a fixture"\n'
    )


def for_binaries(entries: int, copies: int, tests: int) -> tuple[str, int]:
    """A list for copies of the `shard` binary, and the number of tests that it names.

    Half of the entries name one test of one copy. The other half give no `binary`, so every copy
    must tell from the pattern that they are about other tests.
    """
    pairs = [(index % copies, index // copies % tests) for index in range(entries // 2)]
    own = [
        entry(f"small::t{test:05}", f"gpugate-benches::shard_{copy}", "os == linux")
        for copy, test in pairs
    ]
    others = [entry(pattern(4 * index), None, ON_T4) for index in range(entries // 2)]
    return "\n".join(own + others), len(set(pairs))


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
        first = {"format": 2, "run": lane, "time": 1, "binary": BINARY, "lane": lane}
        records = [{"suite": {**first, "machine": saved}}]
        for index in range(tests):
            test = {"binary": BINARY, "test": name(index)}
            result = {"judgement": judgement(index, lane), "devices": [0], "seconds": 0.1}
            records += [{"plan": {**test, "plan": "run"}}, {"result": {**test, **result}}]
        write_records(root / f"runs/{lane}.jsonl", records)
    return "\n".join(entry(pattern(index), BINARY, ON_T4) for index in range(0, tests, 4))
