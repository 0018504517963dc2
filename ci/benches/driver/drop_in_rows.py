"""The rows for plain `#[test]`s on the drop-in: published crates, and small tests with habits."""

import functools
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from bundle import ROOT, Bundle
from commands import Command, Time, cargo_test, first, in_turns, nextest
from figures import Figure, faster, within
from registry import row
from rows import PLAIN, plain_small, workspace, xfail

Workspace = tuple[Path, Path]

NEEDS_A_GPU = '[[require]]\ntests = "*"\ngpus = 1\n'
NO_JIT_CACHE = {"CUDA_CACHE_DISABLE": "1"}
ACTIVITY = {"GPUGATE_ACTIVITY": "1"}
MEMCHECK = {"GPUGATE_SANITIZER": "memcheck"}
# What counting activity may cost.
ACTIVITY_TIME = 1.1
# One of cubecl-cuda's tests fails under libtest too.
CUBECL_PASSED, CUBECL_FAILED = 659, 1
CUBECL_PARTS = ["f32_ty", "i32_ty", "identity", "metadata", "enums", "comparison"]
CUBECL_PART_COUNT = 176


@functools.cache
def on_drop_in(bundle: Bundle, binary: str) -> Workspace:
    made: Workspace = bundle.workspace(
        f"{binary}-listed", f"{binary}_drop_in", skiplist=NEEDS_A_GPU
    )
    return made


def once(command: Command) -> Time:
    measured: Time = Time.of([command.run()[0]])
    return measured


def whole_cubecl(bundle: Bundle, where: Workspace, env: dict[str, str]) -> Command:
    counts = {"passed": CUBECL_PASSED, "failed": CUBECL_FAILED}
    command: Command = nextest(bundle, where, env=NO_JIT_CACHE | env, **counts)
    return command


@functools.cache
def cubecl_on_gpugate(bundle: Bundle) -> Time:
    [median] = in_turns([whole_cubecl(bundle, on_drop_in(bundle, "cubecl"), {})], 3)
    return cast(Time, median)


@row("gpu", "cubecl", "cubecl_drop_in")
def cubecl(bundle: Bundle) -> Iterator[Figure]:
    ours, plain = cubecl_on_gpugate(bundle), workspace(bundle, "cubecl")
    libtest = cargo_test(plain, passed=CUBECL_PASSED, failed=CUBECL_FAILED, env=NO_JIT_CACHE)
    yield faster("cubecl-cuda", ours, "cargo test", once(libtest), 8)
    yield faster("cubecl-cuda", ours, PLAIN, once(whole_cubecl(bundle, plain, {})), 8)


@row("gpu", "cubecl_drop_in")
def cubecl_activity(bundle: Bundle) -> Iterator[Figure]:
    without, where = cubecl_on_gpugate(bundle), on_drop_in(bundle, "cubecl")
    records = bundle.scratch / "cubecl-activity"
    ours = once(whole_cubecl(bundle, where, ACTIVITY | {"GPUGATE_OUTPUT": str(records)}))
    yield within("cubecl-cuda, activity", ours, "gpugate without", without, ACTIVITY_TIME)
    lines = (line for file in records.glob("*.jsonl") for line in file.read_text().splitlines())
    results = [record["result"] for record in map(json.loads, lines) if "result" in record]
    passes = [it["measured"]["activity"] for it in results if it["judgement"]["verdict"] == "pass"]
    counted = [activity["measured"] for activity in passes if "measured" in activity]
    idle = sum(activity["launches"] == 0 for activity in counted)
    work, seen = "cubecl-cuda, passes with no launch", f"{len(counted)} passes watched"
    yield Figure(work, str(idle), seen, "", "all watched", len(counted) == CUBECL_PASSED)


@row("gpu", "cubecl", "cubecl_drop_in")
def cubecl_memcheck(bundle: Bundle) -> Iterator[Figure]:
    parts = [f"tests::{part}" for part in CUBECL_PARTS]
    selection = " | ".join(f"test({part})" for part in parts)
    where, env = on_drop_in(bundle, "cubecl"), NO_JIT_CACHE | MEMCHECK
    ours = nextest(bundle, where, selection, passed=CUBECL_PART_COUNT, env=env)
    plain = workspace(bundle, "cubecl")
    theirs = cargo_test(plain, *parts, passed=CUBECL_PART_COUNT, env=NO_JIT_CACHE)
    theirs.arguments[:0] = ["compute-sanitizer", "--report-api-errors=no"]
    work = f"{CUBECL_PART_COUNT} of cubecl-cuda, memcheck"
    yield faster(work, once(ours), "one sanitized libtest", once(theirs), 2)


@row("gpu", "cudarc", "cudarc_drop_in")
def cudarc(bundle: Bundle) -> Iterator[Figure]:
    """The manual's list runs ignored tests too, and some alone. With no list, none is gated."""
    listed = (ROOT / "docs/cudarc.toml").read_text()
    theirs = cargo_test(workspace(bundle, "cudarc"), passed=None)
    for name, skiplist in [("the manual's list", listed), ("no list", "")]:
        where = bundle.workspace(f"cudarc-{len(skiplist)}", "cudarc_drop_in", skiplist=skiplist)
        commands = [nextest(bundle, where, passed=None), cargo_test(where, passed=None), theirs]
        runs = [command.run() for command in commands]
        verdicts = [
            command.counts(output) for command, (_, output) in zip(commands, runs, strict=True)
        ]
        times = [
            Time(seconds, f"{passed} pass, {failed} fail")
            for (seconds, _), (passed, failed) in zip(runs, verdicts, strict=True)
        ]
        for runner, ours in zip(("nextest", "cargo test"), times, strict=False):
            yield within(f"cudarc, {name}, {runner}", ours, "libtest", times[-1], 1)


@row("gpu", "plain", "plain_drop_in", "panicking_drop_in")
def drop_in(bundle: Bundle) -> Iterator[Figure]:
    count, usual = bundle.counts["small"], on_drop_in(bundle, "plain")

    def figure(work: str, where: Workspace, env: dict[str, str], goal: int = 100) -> Figure:
        ours = nextest(bundle, where, first(count), passed=count, env=env).time()
        shown: Figure = faster(f"{count:,} plain, {work}", ours, PLAIN, plain_small(bundle), goal)
        return shown

    yield figure("drop-in", usual, {}, 150)
    for habit in ("thread", "cache", "threshold"):
        yield figure(f"a {habit}", usual, {"BENCH_HABIT": habit})
    declared = bundle.workspace("declared", "plain_drop_in", skiplist=NEEDS_A_GPU)
    (declared[0] / ".config").mkdir()
    (declared[0] / ".config/gpugate.toml").write_text('[workers]\nkeep_env = ["RUST_LOG"]\n')
    yield figure("a declared variable", declared, {"BENCH_HABIT": "variable"})
    xfails = "\n".join(xfail(f"small::t{i:05}") for i in range(0, count, 20))
    listed = bundle.workspace("plain-xfails", "plain_drop_in", skiplist=NEEDS_A_GPU + xfails)
    yield figure("5% xfail", listed, {"BENCH_FAIL_EVERY": "20"})
    yield figure("5% should_panic", on_drop_in(bundle, "panicking"), {"BENCH_FAIL_EVERY": "20"})


@row("gpu", "plain_drop_in")
def activity(bundle: Bundle) -> Iterator[Figure]:
    count, where = bundle.counts["small"], on_drop_in(bundle, "plain")
    both = [nextest(bundle, where, first(count), passed=count, env=env) for env in (ACTIVITY, {})]
    ours, theirs = in_turns(both, 5)
    yield within(f"{count:,} plain, activity", ours, "gpugate without", theirs, ACTIVITY_TIME)


@row("gpu", "plain", "plain_drop_in")
def memcheck(bundle: Bundle) -> Iterator[Figure]:
    count = bundle.counts["small"] * 2 // 5
    ours = nextest(bundle, on_drop_in(bundle, "plain"), first(count), passed=count, env=MEMCHECK)
    sample = min(count, 32)
    tool = "compute-sanitizer --require-cuda-init=no --quiet"
    runner = {"CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER": tool}
    theirs = nextest(bundle, workspace(bundle, "plain"), first(sample), passed=sample, env=runner)
    each = once(theirs).scaled(sample, count)
    yield faster(f"{count} plain, memcheck", ours.time(), "a process each", each, 50)


@row("gpu", "greedy", "greedy_drop_in")
def memory(bundle: Bundle) -> Iterator[Figure]:
    count, where = bundle.counts["greedy"], on_drop_in(bundle, "greedy")
    shutil.rmtree(where[0] / "target/gpugate", ignore_errors=True)
    runs = [once(nextest(bundle, where, passed=count)) for _ in ("first", "second")]
    plain = workspace(bundle, "greedy")
    in_turn = once(cargo_test(plain, "--test-threads=1", passed=count))
    work = f"{count} tests, {count // 6} large"
    yield faster(f"{work}, first run", runs[0], "libtest, one at a time", in_turn, 1)
    yield faster(f"{work}, second run", runs[1], "libtest, one at a time", in_turn, 3)
    peer = nextest(bundle, plain, passed=None)
    seconds, output = peer.run()
    failures = f"{PLAIN} {seconds:.1f} s, {peer.counts(output)[1]} failed"
    yield Figure(f"{work}, failures", "0 failed", failures, "", "0", True)
