"""Builds the benchmark's binaries, packs them, and unpacks them where there is no cargo."""

import gzip
import json
import lzma
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import published

SOURCES = Path(__file__).resolve().parents[1]
ROOT = SOURCES.parents[1]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()
SHARDS = 20
DROP_IN = "_drop_in"


class BenchError(Exception):
    """Something that makes a figure worthless."""


def counts(shrink):
    """How many tests of each kind to build."""
    full = {"shard": 50, "slow": 64, "greedy": 240, "long": 10_000, "empty_few": 2_000, "empty_many": 20_000}
    sizes = {kind: max(1, count // shrink) for kind, count in full.items()}
    return {**sizes, "small": sizes["shard"] * SHARDS}


def pack(folder, binaries, shrink):
    """Adds the named test binaries to the bundle in `folder`, beside the tools from `ci/pack`."""
    subprocess.run([ROOT / "ci/pack", "--tools", folder], check=True)
    shutil.copy(ROOT / "Cargo.lock", SOURCES)
    sizes = counts(shrink)
    env = {
        **os.environ,
        "CARGO_TARGET_DIR": str(TARGET),
        "BENCH_COUNTS": ",".join(f"{kind}={count}" for kind, count in sizes.items()),
    }

    def cargo(*arguments):
        return json.loads(subprocess.check_output(["cargo", *arguments], cwd=SOURCES, env=env))

    def build(names, *options):
        selection = [f"--test={name}" for name in names]
        return cargo("nextest", "list", "--list-type=binaries-only", "-Tjson", *selection, *options)

    def paths(built):
        return {it["binary-name"]: it["binary-path"] for it in built["rust-binaries"].values()}

    # A name that ends in this is the same target or published crate, on the drop-in.
    targets = {name: name.removesuffix(DROP_IN) for name in sorted(binaries)}
    ours = {name: target for name, target in targets.items() if target not in published.CRATES}
    built = build({"cuinit"} | {name for name in ours if name == ours[name]})
    programs, data_files = paths(built), {}
    if on_drop_in := [target for name, target in ours.items() if name != target]:
        found = paths(build(on_drop_in, "--features=test"))
        programs |= {target + DROP_IN: found[target] for target in on_drop_in}
    for name in sorted(targets.keys() - ours.keys()):
        crate = published.CRATES[targets[name]]
        made = published.build(crate, TARGET / "published", drop_in=name != targets[name])
        programs[name], data_files[name] = made.program, made.data_files
    workspace = cargo("metadata", "--format-version=1", "--no-deps")

    packed = folder / "bench"
    shutil.rmtree(packed, ignore_errors=True)
    packed.mkdir()
    # The binaries are mostly alike, so one stream with a long window stores that part once.
    filters = [{"id": lzma.FILTER_LZMA2, "preset": 2, "dict_size": 96 << 20}]
    with lzma.open(packed / "tests.tar.xz", "wb", filters=filters) as stream:
        with tarfile.open(fileobj=stream, mode="w") as archive:
            for name, path in programs.items():
                archive.add(path, name)
    manifest = {"shrink": shrink, "built": built, "workspace": workspace, "data": data_files}
    (packed / "manifest.json").write_text(json.dumps(manifest))


class Bundle:
    """A bundle, unpacked into a scratch folder before anything is timed."""

    def __init__(self, folder, scratch):
        manifest = folder / "bench/manifest.json"
        if not manifest.is_file():
            raise BenchError(f"{folder} holds no benchmark; run `ci/bench pack {folder}`")
        self.manifest = json.loads(manifest.read_text())
        self.shrink = self.manifest["shrink"]
        self.counts = counts(self.shrink)
        self.scratch = scratch
        self.bin = scratch / "bin"
        self.bin.mkdir()
        for packed in folder.glob("tools/*.gz"):
            self.install(packed.stem, gzip.decompress(packed.read_bytes()))
        with tarfile.open(folder / "bench/tests.tar.xz", "r|xz") as archive:
            for member in archive:
                self.install(Path(member.name).name, archive.extractfile(member).read())

    def install(self, name, content):
        (self.bin / name).write_bytes(content)
        (self.bin / name).chmod(0o755)

    def program(self, name):
        if not (self.bin / name).is_file():
            raise BenchError(f"`{name}` was not packed; pack again with this row")
        return self.bin / name

    def workspace(self, name, binary, copies=1, skiplist=None):
        """Makes a workspace that holds `copies` of one test binary, as nextest wants to see it.

        Returns its folder and the first copy.
        """
        root = self.scratch / name
        deps = root / "target/debug/deps"
        deps.mkdir(parents=True)
        shutil.copy(SOURCES / "Cargo.toml", root)
        if skiplist:
            (root / "skiplists").mkdir()
            (root / "skiplists/bench.toml").write_text(skiplist)

        for file, text in self.manifest["data"].get(binary, {}).items():
            (root / file).write_text(text)

        program, built = self.program(binary), self.manifest["built"]
        original = built["rust-binaries"]["gpugate-benches::cuinit"]
        entries = {}
        for copy in range(copies):
            stem = f"{binary}_{copy}"
            # Real copies, since hard links would share an inode and its cached pages.
            path = shutil.copy(program, deps / f"{stem}-{copy:016x}")
            identity = f"gpugate-benches::{stem}"
            own = {"binary-id": identity, "binary-name": stem, "binary-path": str(path)}
            entries[identity] = {**original, **own}
        target = str(root / "target")
        meta = {**built["rust-build-meta"], "target-directory": target, "build-directory": target}
        binaries = {"rust-build-meta": meta, "rust-binaries": entries}
        (root / "binaries.json").write_text(json.dumps(binaries))
        (root / "cargo.json").write_text(json.dumps(self.manifest["workspace"]))
        return root, Path(next(iter(entries.values()))["binary-path"])
