# What ci/test needs, and how to get it. Whatever is built or downloaded goes under target/tools.

target=${CARGO_TARGET_DIR:-$PWD/target}
tools=$target/tools
PATH=$tools/bin:$PATH:$tools/actionlint/bin

# The oldest nextest that will do is in .config/nextest.toml. This one is installed if that is lacking.
NEXTEST_VERSION=0.9.154
# The toolchain for other platforms, where rustup cannot add their standard libraries.
CONDA_RUST=1.95.0
# The linters are pinned, since a new release may find new faults in unchanged code.
RUFF_VERSION=0.17.8
MYPY_VERSION=2.5.0

has() { command -v "$1" >/dev/null; }

need_rust_components() {
    cargo fmt --version >/dev/null 2>&1 || rustup component add rustfmt
    cargo clippy --version >/dev/null 2>&1 || rustup component add clippy
}

need_nextest() {
    cargo nextest show-config version >/dev/null 2>&1 ||
        cargo install --locked --root "$tools" --version "$NEXTEST_VERSION" cargo-nextest
}

# The linter for shell scripts, and what some tests run against: a debugger, a browser, a terminal and Mesa's EGL.
need_system_packages() {
    missing=
    has shellcheck || missing="$missing shellcheck"
    has gdb || missing="$missing gdb"
    has chromium || [ -n "${CHROMIUM-}" ] || missing="$missing chromium"
    has script || missing="$missing bsdutils"
    python3 -c 'import ensurepip' 2>/dev/null || missing="$missing python3-venv"
    PATH=$PATH:/sbin ldconfig -p | grep -q libEGL.so.1 || missing="$missing libegl1"
    PATH=$PATH:/sbin ldconfig -p | grep -q libEGL_mesa || missing="$missing libegl-mesa0"
    [ -n "$missing" ] || return 0
    if ! has apt-get; then
        echo "error: install what Debian calls:$missing" >&2
        return 1
    fi
    as_root=$([ "$(id -u)" = 0 ] || echo sudo)
    $as_root apt-get update
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends $missing
}

# pip does nothing, and needs no network, once these are installed.
need_python_packages() {
    "$tools/python/bin/python" -m pip --version >/dev/null 2>&1 || python3 -m venv "$tools/python"
    "$tools/python/bin/python" -m pip install --quiet --disable-pip-version-check \
        'playwright>=1.50,<2' "ruff==$RUFF_VERSION" "mypy==$MYPY_VERSION"
}

# Installs packages from conda-forge, in a folder named after the first, or fails.
from_conda() {
    has micromamba || return 1
    prefix=$tools/${1%%=*}
    verb=$([ -d "$prefix" ] && echo install || echo create)
    micromamba "$verb" --yes --quiet --prefix "$prefix" --channel conda-forge "$@" >&2
}

# Prints the folder of a cargo that can type-check for this platform, or fails.
toolchain_for() {
    if [ -d "$(rustc --print target-libdir --target "$1")" ] || rustup target add "$1" >/dev/null 2>&1; then
        dirname "$(command -v cargo)"
        return
    fi
    [ -d "$tools/rust/lib/rustlib/$1" ] ||
        from_conda "rust=$CONDA_RUST" "rust-std-$1=$CONDA_RUST" || return 1
    echo "$tools/rust/bin"
}
