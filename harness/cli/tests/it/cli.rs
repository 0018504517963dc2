//! Starting the command, and what every command has in common.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};

use gpugate_testkit::{Project, Ran};

pub const GPUGATE: &str = env!("CARGO_BIN_EXE_gpugate");

/// Splits a command line at spaces, except inside single quotes.
pub fn words(line: &str) -> Vec<&str> {
    let split = |(index, part): (usize, _)| match index % 2 {
        0 => Vec::from_iter(str::split_whitespace(part)),
        _ => vec![part],
    };
    line.split('\'').enumerate().flat_map(split).collect()
}

/// `gpugate` with these arguments.
pub fn command(project: &Project, arguments: &str) -> Command {
    let mut command = project.command(GPUGATE);
    command.args(words(arguments)).env("CARGO", env!("CARGO"));
    command
}

pub fn gpugate(project: &Project, arguments: &str) -> Ran {
    project.output(&mut command(project, arguments))
}

/// A PATH that starts with the command under test.
pub fn path_with_gpugate() -> String {
    let folder = Path::new(GPUGATE).parent().unwrap().display();
    format!("{folder}:{}", std::env::var("PATH").unwrap())
}

/// A shell that finds the command under test, and stops at the first failure.
pub fn shell(project: &Project, script: &str) -> Command {
    let mut command = project.command("sh");
    command.args(["-exc", script]).env("PATH", path_with_gpugate());
    command
}

/// A PATH that has the Rust toolchain, and not nextest.
pub fn path_without_nextest() -> OsString {
    let path = std::env::var_os("PATH").unwrap();
    let others = std::env::split_paths(&path).filter(|f| !f.join("cargo-nextest").exists());
    std::env::join_paths([Path::new(env!("CARGO")).with_file_name("")].into_iter().chain(others))
        .unwrap()
}

#[test]
fn every_command_has_help_and_completions() {
    let project = Project::new("cli-help");
    let script = gpugate(&project, "completions bash");
    script.exited(0).says("--save-lane");
    for name in ["run", "probe", "facts", "plan", "report", "init", "wrap", "completions"] {
        gpugate(&project, &format!("{name} --help")).exited(0).says("Example");
    }
    for shell in ["zsh", "fish", "powershell"] {
        gpugate(&project, &format!("completions {shell}")).exited(0).says("threads-per-test");
    }
    project.write("completions", &script.stdout);
    project.output(project.command("bash").args(["-n", "completions"])).exited(0);
}

#[test]
fn a_closed_pipe_is_no_error() {
    let project = Project::new("cli-pipe");
    for arguments in ["facts", "completions bash", "--help"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ran = project.output(command(&project, arguments).stdout(Stdio::from(writer)));
        assert_eq!(ran.exited(0).stderr, "");
    }
}

#[test]
fn colour_obeys_no_color() {
    let project = Project::new("cli-colour");
    let forced = || {
        let mut command = command(&project, "run --lane nowhere");
        command.env("CLICOLOR_FORCE", "1");
        command
    };
    project.output(forced().env_remove("NO_COLOR")).exited(2).says("\x1b[");
    project.output(&mut forced()).exited(2).never_says("\x1b[");
}
