//! A test binary that knows nothing of gpugate.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use gpugate_capabilities::FormatVersion;
use gpugate_rules::{BinaryId, Harness, Manifest, Outcome, Test};

use super::libtest_output::Results;
use super::request::cannot_lease;
use crate::console::{Caller, Captured, Console};
use crate::error::{Context, Error, Result};
use crate::files::digest;
use crate::lease::Lease;
use crate::run::runtime_folder;
use crate::supervisor::{Stop, Supervisor};
use crate::sys::{Outputs, Stream, Wiring, describe_exit};
use crate::variable;

const LOGFILE_WARNING: &[u8] = b"warning: `--logfile` is deprecated\n";

/// A libtest binary.
#[derive(Debug, Clone)]
pub struct LibtestBinary {
    /// Its file.
    pub program: PathBuf,
    /// The target runner that the user already had, and its arguments. It may be empty.
    pub runner: Vec<OsString>,
    /// Its id.
    pub binary: BinaryId,
    /// The folder of its package.
    pub package_folder: PathBuf,
}

impl LibtestBinary {
    /// The command that starts it.
    pub fn command(&self) -> Command {
        let mut words =
            self.runner.iter().map(OsString::as_os_str).chain([self.program.as_os_str()]);
        let mut command = Command::new(words.next().expect("the program is among them"));
        command.args(words);
        command
    }

    /// The names of the tests that the arguments of `command` pick.
    pub fn list(&self, mut command: Command) -> Result<Vec<String>> {
        let output = command.args(["--list", "--format", "terse"]).output();
        let output = output.context("list the tests of", &self.program)?;
        if !output.status.success() {
            let (program, stderr) =
                (self.program.display(), String::from_utf8_lossy(&output.stderr));
            let ended = describe_exit(output.status);
            return Err(Error::Input(format!("{program} {ended} when asked to list:\n{stderr}")));
        }
        let name = |line: &str| {
            line.strip_suffix(": test")
                .or_else(|| line.strip_suffix(": benchmark"))
                .map(str::to_owned)
        };
        Ok(String::from_utf8_lossy(&output.stdout).lines().filter_map(name).collect())
    }

    /// Its tests, as it lists them when `command` starts it.
    pub fn read_manifest(&self, command: impl Fn() -> Command) -> Result<Manifest> {
        let mut only_ignored = command();
        only_ignored.arg("--ignored");
        let ignored: HashSet<_> = self.list(only_ignored)?.into_iter().collect();
        let test = |name: &String| Test {
            ignored: ignored.contains(name).then(String::new),
            ..Test::named(name)
        };
        Ok(Manifest {
            format: FormatVersion,
            binary: self.binary.clone(),
            harness: Harness::Foreign,
            tests: self.list(command())?.iter().map(test).collect(),
            custom_facts: Vec::new(),
            asked: Vec::new(),
        })
    }

    /// Runs `command`, which starts this binary on the tests of these `names`, to its end.
    pub(super) fn run<'a>(
        &self,
        mut command: Command,
        names: &[&'a str],
        lease: Option<&mut Lease>,
        limit: Option<Duration>,
        console: &mut dyn Console,
    ) -> Result<LibtestRun<'a>, Outcome> {
        let cannot_start = |error: &dyn std::fmt::Display| {
            Outcome::NotRun(format!("cannot start the test's process: {error}"))
        };
        // A target runner may start the binary on another machine, which has no such folder.
        let folder = self.runner.is_empty().then(runtime_folder).transpose();
        let file = format!("log-{:x}", digest((std::process::id(), names)));
        let log = folder.map_err(|error| cannot_start(&error))?.map(|folder| folder.join(file));
        command.args(log.iter().flat_map(|path| ["--logfile".as_ref(), path.as_os_str()]));
        command.env(variable::INSIDE_TEST, "1").stdin(Stdio::null());
        let mut process = Supervisor::spawn(command, Wiring::Plain, Outputs::Separate)
            .map_err(|error| cannot_start(&error))?;
        lease.map(|lease| lease.give_to(process.id())).transpose().map_err(cannot_lease)?;
        let mut tee = Tee { console, kept: Captured::default() };
        let stop = process.wait(limit, &mut tee);

        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        let (stdout, stderr) = (text(tee.kept.stdout), text(tee.kept.stderr));
        let logged = log.and_then(|path| {
            std::fs::read(&path).ok().inspect(|_| drop(std::fs::remove_file(&path)))
        });
        let results = match logged {
            Some(logged) => Results::from_log(names, &text(logged)),
            None => Results::from_stdout(names, &stdout),
        };
        Ok(LibtestRun { stop, results, stdout, stderr })
    }
}

/// A libtest process that has stopped.
pub(super) struct LibtestRun<'a> {
    pub stop: Stop,
    pub results: Results<'a>,
    pub stdout: String,
    pub stderr: String,
}

/// Passes output on, and keeps all of it, since `matches` is judged on a whole message.
struct Tee<'a> {
    console: &'a mut dyn Console,
    kept: Captured,
}

impl Console for Tee<'_> {
    fn output(&mut self, stream: Stream, mut bytes: &[u8]) {
        if stream == Stream::Err && self.kept.stderr.is_empty() {
            bytes = bytes.strip_prefix(LOGFILE_WARNING).unwrap_or(bytes);
        }
        self.kept.output(stream, bytes);
        self.console.output(stream, bytes);
    }

    fn caller(&mut self) -> Caller {
        self.console.caller()
    }
}
