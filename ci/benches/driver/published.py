"""Fetches published crates, and builds their tests with and without gpugate."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
DROP_IN = f"""
[dev-dependencies.test]
package = "gpugate-libtest"
path = {json.dumps(str(ROOT / "harness/libtest"))}
"""


@dataclass(frozen=True)
class Crate:
    """A published crate whose unit tests are timed."""

    name: str
    version: str
    cargo_options: tuple[str, ...] = ()
    # Files of the crate that its tests read from their working directory.
    data_files: tuple[str, ...] = ()


@dataclass(frozen=True)
class Built:
    """A crate's test binary, and the text of its data files."""

    program: Path
    data_files: dict[str, str] = field(default_factory=dict)


CRATES = {
    "cubecl": Crate("cubecl-cuda", "0.10.0", data_files=("cubecl.toml",)),
    "cudarc": Crate(
        "cudarc",
        "0.19.10",
        ("--no-default-features", "--features=std,driver,nvrtc,dynamic-loading,cuda-13000"),
    ),
}


def fetch(crate: Crate, scratch: Path) -> Path:
    """The folder of the crate's published source, in cargo's own cache."""
    package = scratch / f"fetch-{crate.name}"
    (package / "src").mkdir(parents=True, exist_ok=True)
    (package / "src/lib.rs").touch()
    (package / "Cargo.toml").write_text(
        f'[workspace]\n[package]\nname = "fetch"\nedition = "2024"\n'
        f'[dependencies]\n{crate.name} = "={crate.version}"\n'
    )
    described = subprocess.check_output(["cargo", "metadata", "--format-version=1"], cwd=package)
    found = (it for it in json.loads(described)["packages"] if it["name"] == crate.name)
    return Path(next(found)["manifest_path"]).parent


def build(crate: Crate, scratch: Path, drop_in: bool) -> Built:
    """Builds the crate's unit tests in a copy, which the drop-in changes by its one dependency."""
    folder = scratch / f"{crate.name}-{'drop-in' if drop_in else 'plain'}"
    if not folder.exists():
        shutil.copytree(fetch(crate, scratch), folder)
        with (folder / "Cargo.toml").open("a") as manifest:
            manifest.write("\n[workspace]\n" + (DROP_IN if drop_in else ""))
    env = {
        **os.environ,
        "CARGO_TARGET_DIR": str(scratch / "target"),
        "CARGO_INCREMENTAL": "0",
        # Debug builds, without what would only make the bundle large.
        "CARGO_PROFILE_DEV_DEBUG": "false",
        "CARGO_PROFILE_DEV_STRIP": "symbols",
        # cudarc would otherwise ask a toolkit for this.
        "CUDARC_CUDA_VERSION": "13000",
    }
    command = ["cargo", "test", "--lib", "--no-run", "--message-format=json-render-diagnostics"]
    messages = subprocess.check_output([*command, *crate.cargo_options], cwd=folder, env=env)
    programs = [json.loads(line).get("executable") for line in messages.splitlines()]
    files = {name: (folder / name).read_text() for name in crate.data_files}
    return Built(Path([program for program in programs if program][-1]), files)
