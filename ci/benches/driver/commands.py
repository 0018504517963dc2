"""Commands to time, each with the counts of passes and failures that it must report."""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

from bundle import SOURCES, BenchError

# A command runs again while its runs have taken less than this in all.
REPEAT_SECONDS = 3.5
MAX_RUNS = 5
LIMIT_SECONDS = 600
# The driver frees the contexts of one command a moment after it ends, which would slow the next.
SETTLE_SECONDS = 0.4


@dataclass(frozen=True)
class Time:
    """The median of some runs, in seconds, and how it was got."""

    seconds: float
    note: str

    @staticmethod
    def of(runs):
        return Time(statistics.median(runs), f"median of {len(runs)}" if runs[1:] else "1 run")

    def scaled(self, measured, wanted):
        if measured == wanted:
            return self
        return Time(self.seconds * wanted / measured, f"scaled from {measured} tests")


@dataclass
class Command:
    """A whole command. Without a `summary`, only its exit status is checked."""

    arguments: list
    cwd: Path
    env: dict = field(default_factory=dict)
    summary: str | None = None
    # None for a peer whose verdicts are a result.
    passed: int | None = 0
    failed: int = 0

    def run(self, watch=None):
        """Returns the seconds taken and the output. Calls `watch(pid)` over and over meanwhile."""
        # Output goes to a file, so that reading it is not timed.
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            env = {**os.environ, "NO_COLOR": "1", "RUST_BACKTRACE": "0", **self.env}
            time.sleep(SETTLE_SECONDS)
            start = time.perf_counter()
            process = subprocess.Popen(
                self.arguments,
                cwd=self.cwd,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
            limit = threading.Timer(LIMIT_SECONDS, process.terminate)
            limit.daemon = True
            limit.start()
            while watch and process.poll() is None:
                watch(process.pid)
            status = process.wait()
            seconds = time.perf_counter() - start
            limit.cancel()
            log.seek(0)
            output = log.read()
        self.check(status, output)
        return seconds, output

    def counts(self, output):
        """How many tests passed and failed, by the summary."""
        lines = re.findall(self.summary, output, re.MULTILINE) if self.summary else []
        reported = {
            word: int(n) for n, word in re.findall(r"(\d+) (passed|failed)", "".join(lines[-1:]))
        }
        return reported.get("passed", 0), reported.get("failed", 0)

    def check(self, status, output):
        seen = self.counts(output)
        if self.passed is None and sum(seen):
            return
        if seen != (self.passed, self.failed) or (status != 0) != (self.failed > 0):
            raise BenchError(
                f"{Path(self.arguments[0]).name} exited with {status}, {seen[0]} passed and "
                f"{seen[1]} failed; expected {self.passed} and {self.failed}:\n{output[-1500:]}"
            )

    def time(self, before=lambda: None):
        runs = []
        while len(runs) < MAX_RUNS and sum(runs) < REPEAT_SECONDS:
            before()
            runs.append(self.run()[0])
        return Time.of(runs)


def in_turns(commands, rounds):
    """Times the commands in turn, so that a host whose speed drifts slows them all alike."""
    turns = [[command.run()[0] for command in commands] for _ in range(rounds)]
    return [Time.of(runs) for runs in zip(*turns)]


def first(count):
    """A nextest filter for the small tests numbered below `count`."""
    digits = f"{count:05}"
    prefixes = [f"{digits[:i]}[0-{int(d) - 1}]" for i, d in enumerate(digits) if d != "0"]
    return f"test(/^small::t({'|'.join(prefixes)})/)"


def nextest(bundle, workspace, selection="all()", passed=0, failed=0, env=None):
    """`cargo nextest run`, with the build already done."""
    root, _ = workspace
    arguments = [bundle.program("cargo-nextest"), "nextest", "run", "--no-fail-fast"]
    arguments += ["--binaries-metadata=binaries.json", "--cargo-metadata=cargo.json"]
    arguments += [f"--workspace-remap={root}", "-E", selection]
    return Command(arguments, root, env or {}, r"^\s*Summary \[.*", passed, failed)


def cargo_test(workspace, *arguments, passed, failed=0, env=None):
    """A test binary, started as `cargo test` starts it."""
    root, binary = workspace
    env = {"CARGO_MANIFEST_DIR": str(root), "CARGO_PKG_NAME": "gpugate-benches", **(env or {})}
    return Command([binary, *arguments], root, env, r"^test result: .*", passed, failed)


def pytest(bundle, passed, plugins):
    """pytest in one process, with or without the plugins that the machine has installed."""
    env = {
        "BENCH_TESTS": str(passed),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "" if plugins else "1",
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    arguments = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-pno:cacheprovider",
        SOURCES / "test_small.py",
    ]
    return Command(arguments, bundle.scratch, env, r"^\d+ (?:passed|failed).*", passed)
