//! `gpugate wrap`: a cargo target runner that gates ordinary libtest binaries.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use gpugate_engine::{
    Executors, FAILURE, LibtestBinary, RunFolder, RunId, lists, run_test_binary, sys, variable,
};
use gpugate_rules::BinaryId;

use crate::exit::Exit;
use crate::inventory::cargo::Metadata;
use crate::inventory::{Binary, Flavour, TargetRunner};
use crate::project::Project;

const EXAMPLES: &str = "\
Examples, for .cargo/config.toml:
  [target.'cfg(all())']
  runner = \"gpugate wrap\"
  runner = \"gpugate wrap compute-sanitizer --error-exitcode 1\"   # keeps a runner of your own

`gpugate run` needs no such setting. Anything but a libtest binary is started untouched.";

/// Apply the skiplists to an ordinary test binary, as cargo's target runner
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A runner of your own, if any; then the binary and its arguments, which cargo adds
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    pub words: Vec<OsString>,
}

pub fn run(Args { mut words }: Args) -> Result<Exit> {
    if let Some(json) = std::env::var_os(variable::RUNNER) {
        let runner: Vec<String> = serde_json::from_slice(json.as_encoded_bytes())
            .with_context(|| format!("{} is not a JSON list of words", variable::RUNNER))?;
        words.splice(..0, runner.into_iter().map(OsString::from));
    }
    if let Some(at) = words.iter().position(|word| crate_name(word.as_ref()).is_some())
        && let Some(foreign) = to_gate(&words[..at], words[at].as_ref(), &words[at + 1..])?
    {
        let arguments = words.split_off(at + 1);
        let code = run_test_binary(&foreign, arguments, Executors::Subprocesses(&foreign));
        return Ok(if code == ExitCode::SUCCESS { Exit::Fine } else { Exit::Code(FAILURE) });
    }
    let error = sys::replace_process(Command::new(&words[0]).args(&words[1..]));
    Err(error).with_context(|| format!("cannot start {}", words[0].display()))
}

/// The variables that put this command in front of `runner`, for cargo and nextest.
pub fn variables(runner: &TargetRunner) -> Result<Vec<(String, OsString)>> {
    let own = std::env::current_exe().context("cannot find the gpugate command's own file")?;
    let words = Vec::from_iter(runner.words.iter().map(|word| word.to_string_lossy()));
    let mut variables = vec![(variable::RUNNER.to_owned(), serde_json::to_string(&words)?.into())];
    let mut command = own.clone().into_os_string();
    // Cargo splits a runner's variable at every space, so the user's runner travels apart, and a
    // folder with a space in its name goes on the PATH.
    if own.to_string_lossy().contains(char::is_whitespace) {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let folders =
            own.parent().map(PathBuf::from).into_iter().chain(std::env::split_paths(&path));
        variables.push(("PATH".to_owned(), std::env::join_paths(folders)?));
        command = own.file_name().unwrap_or_default().into();
    }
    command.push(" wrap");
    let platform = runner.triple.to_uppercase().replace(['-', '.'], "_");
    variables.push((format!("CARGO_TARGET_{platform}_RUNNER"), command));
    Ok(variables)
}

/// Cargo names a test binary `CRATE-HASH`. What `cargo run` and doctests start has no hash.
fn crate_name(program: &Path) -> Option<&str> {
    let (name, hash) = program.file_stem()?.to_str()?.rsplit_once('-')?;
    let is_hash = hash.len() == 16 && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
    (is_hash && program.is_file()).then_some(name)
}

fn to_gate(
    runner: &[OsString],
    program: &Path,
    arguments: &[OsString],
) -> Result<Option<LibtestBinary>> {
    let is_set = |name| std::env::var_os(name).is_some();
    if is_set(variable::INSIDE_TEST) || arguments.iter().any(|argument| argument == "--bench") {
        return Ok(None);
    }
    let folder = RunFolder::of(&RunId::current())?;
    if Flavour::shared(program, folder.as_ref())? != Flavour::Libtest {
        return Ok(None);
    }
    let package_folder = match std::env::var_os("CARGO_MANIFEST_DIR") {
        Some(folder) => folder.into(),
        None => std::env::current_dir()?,
    };
    let binary = match std::env::var("NEXTEST_BINARY_ID") {
        Ok(id) => id.as_str().into(),
        Err(_) => identify(program, &package_folder)?,
    };
    let foreign =
        LibtestBinary { program: program.into(), runner: runner.into(), binary, package_folder };
    // Plain `cargo test` has a binary's tests share a process, which they may count on.
    Ok((folder.is_some() || is_named_in_a_list(&foreign)?).then_some(foreign))
}

/// The id that nextest would give the binary.
fn identify(program: &Path, package_folder: &Path) -> Result<BinaryId> {
    let metadata = Metadata::of(&Project::around(package_folder)?)?;
    let mut candidates = Vec::new();
    for package in &metadata.packages {
        let named = package.targets.iter().filter(|target| {
            crate_name(program).is_some_and(|name| name == target.name.replace('-', "_"))
        });
        candidates.extend(named.map(|target| {
            (Binary { target: package.target(target), path: program.into() }, &target.src_path)
        }));
    }
    // A library and a program often share a name, and so do two packages' test targets.
    let likeliest = candidates.iter().max_by_key(|(binary, root)| {
        let compiled = binary.sources().first().map(|file| metadata.workspace_root.join(file));
        (compiled.as_ref() == Some(root), binary.target.folder == package_folder)
    });
    let (binary, _) = likeliest
        .with_context(|| format!("{} is of no target in this workspace", program.display()))?;
    Ok(binary.target.id())
}

fn is_named_in_a_list(foreign: &LibtestBinary) -> Result<bool> {
    let skiplist = lists::load(&Project::around(&foreign.package_folder)?.workspace)?;
    let tests = foreign.read_manifest(|| foreign.command())?.tests;
    Ok(tests.iter().any(|test| !skiplist.matches(&foreign.binary, test).is_empty()))
}
