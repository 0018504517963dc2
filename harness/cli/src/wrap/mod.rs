//! `gpugate wrap`: a cargo target runner that gates test binaries that know nothing of gpugate.

mod run_wrapper;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, anyhow};
use gpugate_engine::sys::{self, Tracer};
use gpugate_engine::{
    BuiltFrom, Error, Executors, FAILURE, ForeignBinary, ForeignKind, RunFolder, RunId, crate_of,
    run_test_binary, sources_of, unlisted_manifest, untagged, variable,
};

use crate::exit::Exit;
use crate::inventory::{Flavour, RunnerSource, TargetRunner, is_named_in_a_list, read_description};
use crate::output;

const EXAMPLES: &str = "\
Examples, for .cargo/config.toml:
  [target.'cfg(all())']
  runner = [\"gpugate\", \"wrap\"]
  runner = [\"gpugate\", \"wrap\", \"valgrind\", \"-q\"]   # keeps a runner of your own

`gpugate run` needs no such setting. Anything but a test binary is started untouched.";

/// Apply the skiplists to an ordinary test binary, as cargo's target runner
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct WrapArgs {
    /// A runner of your own, if any; then the binary and its arguments, which cargo adds
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    pub words: Vec<OsString>,
}

pub fn run(WrapArgs { mut words }: WrapArgs) -> Result<Exit> {
    if let Some(json) = std::env::var_os(variable::RUNNER) {
        let runner: Vec<String> = serde_json::from_slice(json.as_encoded_bytes())
            .with_context(|| format!("{} is not a JSON list of words", variable::RUNNER))?;
        words.splice(..0, runner.into_iter().map(OsString::from));
    }
    if let Some((at, mut foreign)) = to_gate(&words)? {
        let arguments = words.split_off(at + 1);
        foreign.runner = words[..at].into();
        if sys::tracer() == Some(Tracer::Debugger) {
            return Err(hand_to_debugger(&foreign, arguments));
        }
        if arguments.iter().any(|argument| argument == "--list") {
            run_wrapper::check()?;
        }
        let code = run_test_binary(&foreign, arguments, Executors::Subprocesses(&foreign));
        return Ok(if code == ExitCode::SUCCESS { Exit::Fine } else { Exit::Code(FAILURE) });
    }
    Err(start_in_place(Command::new(&words[0]).args(&words[1..])))
}

/// It returns only if the command cannot be started.
fn start_in_place(command: &mut Command) -> anyhow::Error {
    let error = anyhow::Error::from(sys::replace_process(command));
    error.context(format!("cannot start {}", command.get_program().display()))
}

/// A debugger follows no child, so the test's binary takes this process's place.
fn hand_to_debugger(foreign: &ForeignBinary, arguments: Vec<OsString>) -> anyhow::Error {
    let mut command = foreign.command();
    let has = |option: &str| arguments.iter().any(|argument| argument == option);
    let plain = |word: &OsString| word.to_str().map_or(word.clone(), |it| untagged(it).into());
    match foreign.kind {
        ForeignKind::Doctests(_) => return anyhow!("a doctest cannot be run under a debugger"),
        ForeignKind::Program => &mut command,
        // An entry may have lifted the test's `#[ignore]`.
        ForeignKind::Libtest
            if has("--exact") && !has("--ignored") && !has("--include-ignored") =>
        {
            command.args(arguments.iter().map(plain)).arg("--include-ignored")
        }
        _ => command.args(arguments.iter().map(plain)),
    };
    output::note("under a debugger this test runs by itself: it has no lease, and gets no record");
    start_in_place(&mut command)
}

/// What puts this command in front of the user's target runner, for cargo and nextest.
pub struct Interposition {
    pub variables: Vec<(String, OsString)>,
    /// A `--config`, if one of the user's own would outrank the variables.
    pub option: Option<String>,
}

pub fn interpose(runner: &TargetRunner) -> Result<Interposition> {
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
    let words = [command.to_string_lossy().into_owned(), "wrap".to_owned()];
    let value = match runner.source {
        RunnerSource::FileOrVariable => None,
        RunnerSource::OptionAsText => Some(toml_edit::Value::from(words.join(" "))),
        RunnerSource::OptionAsArray => Some(toml_edit::Value::from_iter(words)),
    };
    let option = value.map(|value| format!("--config=target.'{}'.runner={value}", runner.triple));
    command.push(" wrap");
    let platform = runner.triple.to_uppercase().replace(['-', '.'], "_");
    variables.push((format!("CARGO_TARGET_{platform}_RUNNER"), command));
    Ok(Interposition { variables, option })
}

/// The test binary among `words` and its place there, unless they are to be started untouched.
fn to_gate(words: &[OsString]) -> Result<Option<(usize, ForeignBinary)>> {
    for (at, word) in words.iter().map(Path::new).enumerate() {
        if let Some(described) = read_description(word)? {
            return Ok(Some((at, described)));
        }
        if crate_of(word).is_some() && word.is_file() {
            return Ok(examine(&words[..at], word, &words[at + 1..])?.map(|foreign| (at, foreign)));
        }
    }
    Ok(None)
}

fn examine(
    runner: &[OsString],
    program: &Path,
    arguments: &[OsString],
) -> Result<Option<ForeignBinary>> {
    let is_set = |name| std::env::var_os(name).is_some();
    if is_set(variable::INSIDE_TEST) || arguments.iter().any(|argument| argument == "--bench") {
        return Ok(None);
    }
    let folder = RunFolder::of(&RunId::current())?;
    let flavour = Flavour::shared(program, folder.as_ref())?;
    if flavour == Flavour::Gpugate {
        return Ok(None);
    }
    let package_folder = match std::env::var_os("CARGO_MANIFEST_DIR") {
        Some(folder) => folder.into(),
        None => std::env::current_dir()?,
    };
    let root_file = sources_of(program).into_iter().next();
    let built = BuiltFrom {
        package_folder: &package_folder,
        package: None,
        crate_name: crate_of(program).unwrap_or_default(),
        root_file: root_file.as_deref(),
    };
    let (binary, is_under_nextest) = (built.binary_id(), is_set("NEXTEST_RUN_ID"));
    // nextest holds every binary to its protocol, whether or not that shows a sign of it.
    let kind = flavour.kind(&binary).or(is_under_nextest.then_some(ForeignKind::CustomHarness));
    let Some(kind) = kind else { return Ok(None) };
    let foreign = ForeignBinary {
        program: program.into(),
        runner: runner.into(),
        binary,
        package_folder,
        kind,
    };
    if is_under_nextest || folder.is_some() && flavour != Flavour::Custom {
        return Ok(Some(foreign));
    }
    let manifest = match foreign.read_manifest(|| foreign.command()) {
        Err(Error::ListingFailed { .. }) => unlisted_manifest(&foreign.binary),
        Err(Error::NotAListing { .. }) => return Ok(None),
        listed => listed?,
    };
    // Under plain `cargo test`, a binary that nothing asks anything of is left as it is.
    let has_check = [variable::SANITIZER, variable::EXPECT, variable::LANE].into_iter().any(is_set);
    let is_wanted =
        folder.is_some() || has_check || is_named_in_a_list(&manifest, &foreign.package_folder)?;
    Ok((is_wanted && !manifest.tests.is_empty()).then_some(foreign))
}
