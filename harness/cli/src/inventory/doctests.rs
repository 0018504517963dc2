//! Finds doctests, and how cargo would have rustdoc run them.
//!
//! Cargo does not tell that. So `cargo test --doc` is run once with this program in rustdoc's place,
//! which prints how it was called.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use gpugate_engine::{Doctest, Doctests, ForeignBinary, ForeignKind, RustdocCall, sys};
use gpugate_rules::{Place, Test};
use nextest_metadata::RustTestBinaryKind;

use super::binary::{Binary, TestTarget};
use super::build::Build;
use super::cargo::{self, Metadata};
use crate::arguments::OptionRole;
use crate::parallel;
use crate::process::{Failed, capture};
use crate::project::Project;

/// Names the real rustdoc, while cargo takes this program for it.
const REAL_RUSTDOC: &str = "GPUGATE_REAL_RUSTDOC";
/// Makes this program the [copier](Doctests::copier).
const COPY_FLAG: &str = "--gpugate-copy-doctest";

/// If cargo has started this process as rustdoc, or rustdoc has as a doctest's runner, does that job.
pub fn serve_if_asked(words: &[OsString]) -> Option<ExitCode> {
    let served = match (words, std::env::var_os(REAL_RUSTDOC)) {
        ([flag, to, from, ..], _) if flag == COPY_FLAG => std::fs::copy(from, to).map(drop),
        (_, Some(rustdoc)) if words.iter().any(|word| word == "--test") => {
            print_call(rustdoc, words)
        }
        (_, Some(rustdoc)) => Err(sys::replace_process(Command::new(rustdoc).args(words))),
        _ => return None,
    };
    let shown = served.inspect_err(|error| eprintln!("error: {error}"));
    Some(if shown.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn print_call(program: OsString, words: &[OsString]) -> std::io::Result<()> {
    let (mut words, mut arguments) = (words.iter().cloned(), Vec::new());
    while let Some(word) = words.next() {
        match word == "--test-runtool" || word == "--test-runtool-arg" {
            true => drop(words.next()),
            false => arguments.push(word),
        }
    }
    let variables =
        std::env::vars_os().filter(|(name, _)| name != REAL_RUSTDOC && name != "RUSTDOC");
    let (variables, folder) = (variables.collect(), std::env::current_dir()?);
    let call = RustdocCall { program, arguments, variables, folder };
    println!("{}", serde_json::to_string(&call)?);
    Ok(())
}

/// A description of each selected library's doctests, if it has any.
pub(super) fn find(build: &Build, project: &Project, metadata: &Metadata) -> Result<Vec<Binary>> {
    let ask = || {
        let mut cargo = cargo::command(project, "test");
        cargo.args(build.arguments.for_cargo(&[OptionRole::Package, OptionRole::Build]));
        cargo.env("RUSTDOC", std::env::current_exe()?).env(REAL_RUSTDOC, &build.config.rustdoc);
        cargo.arg("--doc");
        capture(cargo)
    };
    let stdout = match parallel::one("Building for the doctests", ask) {
        Err(error) if error.is::<Failed>() && error.to_string().contains("no library targets") => {
            Vec::new()
        }
        printed => printed.context("cannot build the doctests")?,
    };
    let calls = stdout.split(|byte| *byte == b'\n').flat_map(serde_json::from_slice::<RustdocCall>);
    let describe = |call: &RustdocCall| describe(call.clone(), build, metadata);
    let described = parallel::map("Listing doctests", &Vec::from_iter(calls), describe);
    described.into_iter().filter_map(Result::transpose).collect()
}

fn describe(
    mut rustdoc: RustdocCall,
    build: &Build,
    metadata: &Metadata,
) -> Result<Option<Binary>> {
    let folder = rustdoc.variables.iter().find(|(name, _)| name == "CARGO_MANIFEST_DIR");
    let folder = folder.map(|(_, folder)| Path::new(folder));
    let package = metadata.packages.iter().find(|package| Some(package.folder()) == folder);
    let library = package.and_then(|package| package.library());
    let library = library.context("cargo has doctests of a package outside this workspace")?;
    // This goes into a file, so it keeps only what cargo has added.
    rustdoc.variables.retain(|(name, value)| std::env::var_os(name).as_ref() != Some(value));

    let tests = list(&rustdoc)
        .with_context(|| format!("cannot list the doctests of {}", library.package))?;
    if tests.is_empty() {
        return Ok(None);
    }
    let unit_tests = build.binaries.iter().find(|binary| binary.target.id() == library.id());
    let program = unit_tests.map(|binary| binary.path.clone());
    let program = program.or_else(|| library_file(&rustdoc, &library.name));
    let target = TestTarget { kind: RustTestBinaryKind::new("doc"), ..library };
    let copier = vec![std::env::current_exe()?.into(), COPY_FLAG.into()];
    let tests = ForeignBinary {
        program: program.context("cargo has not built the library")?,
        runner: Vec::new(),
        binary: target.id(),
        package_folder: target.folder.clone(),
        kind: ForeignKind::Doctests(Doctests {
            tests,
            rustdoc,
            copier,
            folder: build.scratch.path().into(),
        }),
    };
    Binary::describing(target, &tests, build.scratch.path()).map(Some)
}

/// The file in rustdoc's `--extern NAME=FILE` for the library itself.
fn library_file(rustdoc: &RustdocCall, name: &str) -> Option<PathBuf> {
    let start = format!("{}=", name.replace('-', "_"));
    let file = |word: &OsString| Some(OsStr::to_str(word)?.strip_prefix(&start)?.into());
    rustdoc.arguments.iter().find_map(file)
}

fn list(rustdoc: &RustdocCall) -> Result<Vec<Doctest>> {
    let names = |filter: &[&str]| {
        let stdout = capture(rustdoc.command(&[&["--list", "--format=terse"], filter].concat()))?;
        let text = String::from_utf8_lossy(&stdout);
        anyhow::Ok(Vec::from_iter(
            text.lines().filter_map(|it| it.strip_suffix(": test")).map(String::from),
        ))
    };
    Ok(name(names(&[])?, &names(&["--ignored"])?))
}

/// rustdoc's `src/a.rs - a::f (line 12)` changes with every edit above it, and no entry could keep
/// up. So the line gives way to the doctest's number within its item: `src/a.rs - a::f (doctest 1)`.
fn name(rustdoc_names: Vec<String>, ignored: &[String]) -> Vec<Doctest> {
    let with_line = |name: String| {
        let (item, line) = name.rsplit_once("(line ").unwrap_or((&name, ""));
        (item.to_owned(), line.trim_end_matches(')').parse().unwrap_or(0), name)
    };
    let mut all: Vec<(String, u32, String)> = rustdoc_names.into_iter().map(with_line).collect();
    all.sort();
    let mut counts = HashMap::<String, u32>::new();
    let doctest = |(item, line, rustdoc_name): (String, u32, String)| {
        let number = counts.entry(item.clone()).and_modify(|count| *count += 1).or_insert(1);
        let test = Test {
            name: format!("{item}(doctest {number})").replace('\\', "/"),
            place: item
                .split(" - ")
                .next()
                .map(|file| Place { file: file.replace('\\', "/").into(), line }),
            ignored: ignored.contains(&rustdoc_name).then(String::new),
            ..Test::default()
        };
        Doctest { test, rustdoc_name }
    };
    all.into_iter().map(doctest).collect()
}
