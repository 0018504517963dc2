"""The rows. Each is a function that takes a bundle and yields figures.

To add one, name its group and the test binaries that it needs in `@row`. A row that times a
`gpugate` command needs none: it writes its input under `bundle.scratch`, and times a `Command`.
"""

import functools
import json
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Iterator

import fleet
import skiplists
from bundle import ROOT, SHARDS, TARGET, BenchError, Bundle
from commands import Command, Time, cargo_test, first, in_turns, nextest, pytest
from figures import Figure, at_most_more, faster, within
from registry import row

PLAIN = "plain nextest"
# The tests that these entries name fail on purpose, so there is no real bug to cite.
FIXTURE_BUG = "BENCH-7301"
# What "flat" allows: a share of the time for each test, and megabytes over a whole run.
FLAT_TIME = 1.15
FLAT_MB = 4
# How many times libtest-mimic's time empty tests may take.
EMPTY_TIME = 1.4
# What `report` and `plan` may take for a whole fleet.
FLEET_SECONDS = 5
FLEET_MB = 1000
# What "in proportion" allows at ten times the size, for work that sorts.
SORTED_GROWTH = 1.5


@functools.cache
def workspace(bundle, binary):
    return bundle.workspace(binary, binary)


@functools.cache
def plain_small(bundle):
    """Plain nextest on the small tests. Each costs it the same, and all would take minutes."""
    count = bundle.counts["small"]
    sample = count // 10
    command = nextest(bundle, workspace(bundle, "plain"), first(sample), passed=sample)
    return command.time().scaled(sample, count)


def side_by_side(bundle, selection, **expected):
    return [
        nextest(bundle, workspace(bundle, binary), selection, **expected).time()
        for binary in ("gated", "plain")
    ]


def xfail(test, when=""):
    return f'[[xfail]]\ntests = ["{test}"]\n{when}bug = "{FIXTURE_BUG}"\nmatches = "on purpose"\nreason = "a fixture"\n'


@row("gpu", "gated", "plain")
def single(bundle):
    ours, theirs = side_by_side(bundle, first(1), passed=1)
    yield at_most_more("1 test", ours, PLAIN, theirs, 0.3)


@row("gpu", "gated", "plain")
def small(bundle):
    count = bundle.counts["small"]
    work = f"{count:,} small tests, nextest"
    ours = nextest(bundle, workspace(bundle, "gated"), first(count), passed=count).time()
    yield faster(work, ours, PLAIN, plain_small(bundle), 150)
    for peer, plugins in [("pytest as installed", True), ("pytest, plugins off", False)]:
        yield faster(work, ours, peer, pytest(bundle, count, plugins).time(), 2.5)


@row("gpu", "gated", "plain")
def cargo(bundle):
    count = bundle.counts["small"]
    commands = [
        cargo_test(workspace(bundle, binary), "small::", passed=count)
        for binary in ("gated", "plain")
    ]
    ours, theirs = in_turns(commands, 7)
    yield within(f"{count:,} small tests, cargo test", ours, "libtest", theirs, 1.5)


@row("gpu", "shard", "plain")
def binaries(bundle):
    count = bundle.counts["small"]
    ours = nextest(bundle, bundle.workspace("binaries", "shard", SHARDS), passed=count).time()
    yield faster(f"{count:,} tests in {SHARDS} binaries", ours, PLAIN, plain_small(bundle), 40)


@row("gpu", "gated", "plain")
def slow(bundle):
    count = bundle.counts["slow"]
    ours, theirs = side_by_side(bundle, "test(/^slow::/)", passed=count)
    yield faster(f"{count} tests of 1 s on the host", ours, PLAIN, theirs, 1)


@row("gpu", "gated", "plain")
def xfails(bundle):
    """nextest shows an xfail as a pass. The entries are strict, so each test did fail."""
    count = bundle.counts["small"]
    skiplist = "\n".join(xfail(f"small::t{i:05}") for i in range(0, count, 20))
    listed = bundle.workspace("xfails", "gated", skiplist=skiplist)
    ours = nextest(
        bundle, listed, first(count), passed=count, env={"BENCH_FAIL_EVERY": "20"}
    ).time()
    yield faster(f"{count:,} tests, 5% xfail", ours, PLAIN, plain_small(bundle), 100)


@row("gpu", "gated", "plain")
def failing(bundle):
    def timed(binary, tests):
        env = {"BENCH_FAIL_EVERY": "1"}
        return nextest(
            bundle, workspace(bundle, binary), first(tests), failed=tests, env=env
        ).time()

    count = bundle.counts["small"] // 10
    sample = min(count, 32)
    ours, theirs = timed("gated", count), timed("plain", sample).scaled(sample, count)
    yield within(f"{count} tests that all fail", ours, PLAIN, theirs, 1.2)


@row("gpu", "cuinit")
def probe(bundle):
    # The check fails the row where there is no GPU, and a probe would be quick for that reason.
    gpugate = bundle.program("gpugate")
    Command([gpugate, "probe", "--check", "cuda && nvml"], bundle.scratch).run()
    ours = Command([gpugate, "probe"], bundle.scratch).time()
    theirs = Command([bundle.program("cuinit")], bundle.scratch).time()
    yield within("gpugate probe", ours, "cuInit alone", theirs, 1.3)


@row("gpu", "long")
def client_memory(bundle):
    """The kernel's high-water mark, read from whichever clients are alive at each look."""
    long, peaks = workspace(bundle, "long"), {}

    def watch(runner):
        for process in Path("/proc").glob("[0-9]*"):
            try:
                arguments = (process / "cmdline").read_bytes().split(b"\0")
                if arguments[0] == bytes(long[1]) and b"--exact" in arguments:
                    found = re.search(
                        rf"PPid:\s+{runner}\n.*VmHWM:\s+(\d+)",
                        (process / "status").read_text(),
                        re.DOTALL,
                    )
                    if found:
                        peaks[process.name] = int(found[1]) * 1024 / 1e6
            except OSError:
                continue  # It has exited.
        time.sleep(0.002)

    count = bundle.counts["long"] // 10
    nextest(bundle, long, first(count), passed=count).run(watch)
    if not peaks:
        raise BenchError("no client was seen alive")
    peak = max(peaks.values())
    yield Figure(
        "A client's peak RSS",
        f"{peak:.1f} MB",
        f"the largest of {len(peaks)} clients seen",
        "",
        "< 15 MB",
        peak < 15,
    )


@row("gpu", "long")
def worker_memory(bundle):
    """One test at a time keeps the pool at one worker, so the device's total is that worker's."""
    count = bundle.counts["long"]
    command = cargo_test(workspace(bundle, "long"), "--test-threads=1", "--nocapture", passed=count)
    found = re.findall(r"sample: (\d+) tests, host (\d+) kB, device (\d+) kB", command.run()[1])
    samples = [tuple(map(int, sample)) for sample in found]
    if len(samples) != count // 10 or samples[-1][0] != count // 10 * 10:
        raise BenchError(f"one worker did not run all {count} tests; last samples: {samples[-3:]}")
    warm, last = samples[len(samples) // 10], samples[-1]
    for column, kind in [(1, "host"), (2, "device")]:
        before, after = (sample[column] * 1024 / 1e6 for sample in (warm, last))
        yield Figure(
            f"Worker's {kind} memory, {count:,} tests",
            f"{after:.1f} MB",
            f"{before:.1f} MB after {warm[0]:,} tests",
            f"{after - before:+.1f} MB",
            f"<= +{FLAT_MB} MB",
            after - before <= FLAT_MB,
        )


@functools.cache
def empty_tests(bundle, binary):
    """Ours and the peer's time. Entries name real tests, and are judged, but hold nowhere."""
    count, entries = bundle.counts[binary], 5_000 // bundle.shrink
    when = "when = \"env('BENCH_NEVER_SET')\"\n"
    names = (f"empty::t{i * count // entries:05}" for i in range(entries))
    skiplist = "\n".join(
        xfail(name + ("*" if i % 10 == 0 else ""), when) for i, name in enumerate(names)
    )
    ours = nextest(bundle, bundle.workspace(binary, binary, skiplist=skiplist), passed=count)
    theirs = nextest(
        bundle, workspace(bundle, "mimic"), passed=count, env={"BENCH_TESTS": str(count)}
    )
    times = in_turns([ours, theirs], 9 if binary == "empty_few" else 3)
    return *times, f"{count:,} empty tests, {entries:,} entries"


@row("host", "empty_few", "mimic")
def empty_few(bundle):
    ours, theirs, work = empty_tests(bundle, "empty_few")
    yield within(work, ours, "libtest-mimic", theirs, EMPTY_TIME)


@row("host", "empty_few", "empty_many", "mimic")
def empty_many(bundle):
    ours, theirs, work = empty_tests(bundle, "empty_many")
    yield within(work, ours, "libtest-mimic", theirs, EMPTY_TIME)
    few = empty_tests(bundle, "empty_few")[0].scaled(
        bundle.counts["empty_few"], bundle.counts["empty_many"]
    )
    yield within(work, ours, "gpugate", few, FLAT_TIME)


@row("host", "shard")
def many_binaries(bundle: Bundle) -> Iterator[Figure]:
    """Plans 120 binaries with a long list and with one entry. No run finds an index waiting."""
    copies, entries = 120 // bundle.shrink, 5_000 // bundle.shrink
    no_gpu = '[[require]]\ntests = "*"\ngpus = 0\n'
    xfails, named = skiplists.for_binaries(entries, copies, bundle.counts["shard"])
    root, _ = bundle.workspace("many-binaries", "shard", copies, skiplist=no_gpu)
    runtime, records = bundle.scratch / "runtime", root / "target/gpugate"
    env = {"GPUGATE_RUNTIME_DIR": str(runtime)}

    def timed(command: Command, skiplist: str) -> Time:
        def start_afresh() -> None:
            (root / "skiplists/bench.toml").write_text(skiplist)
            for folder in (runtime, records):
                shutil.rmtree(folder, ignore_errors=True)

        return command.time(before=start_afresh)

    listing = [bundle.program("cargo-nextest"), "nextest", "list", f"--workspace-remap={root}"]
    listing += ["--binaries-metadata=binaries.json", "--cargo-metadata=cargo.json"]
    in_turn = ["sh", "-ec", 'for binary in target/debug/deps/*; do "$binary" --list; done']
    for runner, command in [
        ("nextest", Command(listing, root, env)),
        ("cargo test", Command(in_turn, root, {**env, "CARGO_MANIFEST_DIR": str(root)})),
    ]:
        short, long = timed(command, no_gpu), timed(command, no_gpu + xfails)
        # Only under nextest does a listing leave records.
        planned = sum(path.read_text().count('"xfail"') for path in records.glob("*.jsonl"))
        if runner == "nextest" and planned != named:
            raise BenchError(f"{planned} tests were planned as xfail; expected {named}")
        work = f"{copies} binaries, {entries:,} entries, {runner}"
        yield at_most_more(work, long, "with 1 entry", short, 3)


# Runs a command, and prints the most memory that it or a child of its own held, in kB.
PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


@functools.cache
def installed_gpugate():
    """The command as `cargo install` builds it. Only these rows spend their time inside it."""
    subprocess.run(["cargo", "build", "--release", "--package=gpugate-cli"], cwd=ROOT, check=True)
    return TARGET / "release/gpugate"


def fleet_figure(work, command):
    taken = command.time()
    watched = Command([sys.executable, "-c", PEAK, *command.arguments], command.cwd, command.env)
    peak = int(watched.run()[1]) * 1024 / 1e6
    ours, target = f"{taken.seconds:.3f} s ({taken.note})", f"{FLEET_SECONDS} s, {FLEET_MB} MB"
    met = taken.seconds < FLEET_SECONDS and peak < FLEET_MB
    return Figure(work, ours, "", f"{peak:.0f} MB", target, met)


@row("host")
def report(bundle):
    count, folder = bundle.counts["empty_many"], bundle.scratch / "fleet"
    fleet.write_fleet(folder, count, red=False)
    files = ["--junit=out.xml", "--markdown=out.md", "--html=out.html"]
    for name, options in [("report", []), ("report, 3 files", files)]:
        command = Command([installed_gpugate(), "report", ".", *options], folder)
        yield fleet_figure(f"{name}, {count:,} x {fleet.MACHINES}", command)


@row("host", "empty_many")
def plan(bundle):
    """Each test has a requirement, and one in ten an xfail. The time includes the listing."""
    count = bundle.counts["empty_many"]
    needs = ["gpu.sm >= 8.0", "os == linux && gpu.memory >= 16GiB", "cuda", "!tegra && !wsl"]
    entries = [
        f'[[require]]\ntests = ["empty::t{i:04}*"]\nrequires = "{needs[i % 4]}"\ngpus = 1\n'
        + xfail(f"empty::t{i:04}0", 'when = "os == windows"\n')
        for i in range(count // 10)
    ]
    root, binary = bundle.workspace("plan", "empty_many", skiplist="\n".join(entries))
    (root / "ci/machines").mkdir(parents=True)
    for lane, machine in fleet.machines().items():
        (root / f"ci/machines/{lane}.json").write_text(json.dumps(machine))
    # This cargo says that the binary is built, so that no build is timed.
    built = {
        "reason": "compiler-artifact",
        "package_id": bundle.manifest["workspace"]["packages"][0]["id"],
        "manifest_path": str(root / "Cargo.toml"),
        "target": {"name": "empty_many", "kind": ["test"], "src_path": "empty_many.rs"},
        "profile": {"test": True},
        "features": [],
        "filenames": [str(binary)],
        "executable": str(binary),
    }
    (root / "built.json").write_text(json.dumps(built))
    answers = "test | rustc) cat built.json ;; metadata) cat cargo.json ;;"
    script = f'#!/bin/sh\ncase $1 in {answers} *) exec {shutil.which("cargo")} "$@" ;; esac'
    bundle.install("built-cargo", script.encode())
    env = {"CARGO": str(bundle.program("built-cargo"))}
    command = Command([installed_gpugate(), "plan", "--lanes", "--deny-uncovered"], root, env)
    yield fleet_figure(f"plan, coverage, {count:,} x {fleet.MACHINES}", command)
    command.arguments.pop()
    yield fleet_figure(f"plan, matrix, {count:,} x {fleet.MACHINES}", command)


@row("host")
def skiplist(bundle):
    """Names come from lanes, so nothing is built. Each run starts from the same list."""
    commands = {
        "check": ["check"],
        "update": ["update", "runs", "--accept", f"--bug={fleet.FIXTURE_BUG}"],
        "prune": ["prune", "runs", "--accept"],
    }
    smaller = {}
    for tests in (20_000 // bundle.shrink, 200_000 // bundle.shrink):
        root = bundle.scratch / f"skiplist-{tests}"
        text, path = skiplists.write(root, tests), root / "skiplists/bench.toml"
        for name, arguments in commands.items():
            command = Command([installed_gpugate(), "skiplist", *arguments], root)
            ours = command.time(before=lambda: path.write_text(text))
            if (path.read_text() == text) != (name == "check"):
                raise BenchError(f"`skiplist {name}` did not do its work")
            work = f"{name}, {tests // 4:,} entries, {tests:,} tests"
            if name in smaller:
                yield within(work, ours, "gpugate", smaller[name], SORTED_GROWTH)
            else:
                smaller[name] = ours.scaled(tests, tests * 10)
                seconds = f"{ours.seconds:.3f} s ({ours.note})"
                yield Figure(work, seconds, "", "", "< 1 s", ours.seconds < 1)
