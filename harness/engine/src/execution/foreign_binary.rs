//! A test binary that knows nothing of gpugate.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use gpugate_capabilities::FormatVersion;
use gpugate_rules::{BinaryId, Harness, Manifest, Outcome, Test};
use serde::{Deserialize, Serialize};

use super::doctests::Doctests;
use super::libtest_output::LibtestResults;
use super::request::cannot_lease;
use crate::console::{Caller, Captured, Console};
use crate::error::{Context, Error, Result};
use crate::files::digest;
use crate::lease::Lease;
use crate::run::runtime_folder;
use crate::supervisor::{Stop, Supervisor};
use crate::sys::{Outputs, Stream, Wiring, describe_exit};
use crate::variable;

/// libtest ends it with no newline.
const LOGFILE_WARNING: &[u8] = b"warning: `--logfile` is deprecated";

/// The one test of a program that is judged by its exit code.
const MAIN: &str = "main";
/// The name that stands for all the tests of a binary that cannot list them. Only the pattern `*`
/// matches it.
const EVERY_TEST: &str = "*";

/// A test binary that knows nothing of gpugate.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ForeignBinary {
    /// Its file. For doctests it is a file that was built and linked as they will be.
    pub program: PathBuf,
    /// The target runner that the user already had, and its arguments. It may be empty.
    pub runner: Vec<OsString>,
    /// Its id.
    pub binary: BinaryId,
    /// The folder of its package.
    pub package_folder: PathBuf,
    /// How its tests are listed, started and judged.
    pub kind: ForeignKind,
}

/// The kinds of [`ForeignBinary`].
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum ForeignKind {
    /// It has Rust's own harness.
    Libtest,
    /// It follows nextest's protocol for custom harnesses, as libtest-mimic does.
    CustomHarness,
    /// It is one test, `main`, which its exit code judges. Examples are.
    Program,
    /// It stands for a library's doctests.
    Doctests(Doctests),
}

/// The manifest of a binary that cannot list its tests, by which an entry can skip it whole.
pub fn unlisted_manifest(binary: &BinaryId) -> Manifest {
    manifest(binary, vec![Test::named(EVERY_TEST)])
}

/// Whether [`unlisted_manifest`] made this manifest.
pub fn is_unlisted(manifest: &Manifest) -> bool {
    matches!(&manifest.tests[..], [test] if test.name == EVERY_TEST)
}

fn manifest(binary: &BinaryId, tests: Vec<Test>) -> Manifest {
    Manifest {
        format: FormatVersion,
        binary: binary.clone(),
        harness: Harness::Foreign,
        tests,
        custom_facts: Vec::new(),
        asked: Vec::new(),
    }
}

impl ForeignBinary {
    /// The command that starts it.
    pub fn command(&self) -> Command {
        self.command_behind(&[])
    }

    /// The command that starts it through a tool, which comes after the user's runner.
    pub(super) fn command_behind(&self, tool: &[OsString]) -> Command {
        let words = self.runner.iter().chain(tool).map(OsString::as_os_str);
        let mut words = words.chain([self.program.as_os_str()]);
        let mut command = Command::new(words.next().expect("the program is among them"));
        command.args(words);
        if let ForeignKind::Doctests(doctests) = &self.kind {
            command.envs(doctests.rustdoc.variables.iter().cloned());
        }
        command
    }

    /// The names of the tests that the arguments of `command` pick.
    pub fn list(&self, mut command: Command) -> Result<Vec<String>> {
        let output = command.args(["--list", "--format", "terse"]).stdin(Stdio::null()).output();
        let started = Path::new(command.get_program());
        let output = match self.runner.first() {
            Some(runner) if started == runner => output.context("start the target runner", started),
            _ => output.context("start", started),
        }?;
        let binary = self.binary.clone();
        if !output.status.success() {
            let ended = describe_exit(output.status);
            let output = String::from_utf8_lossy(&output.stderr).trim_end().to_owned();
            return Err(Error::ListingFailed { binary, ended, output });
        }
        let mut names = Vec::new();
        for line in String::from_utf8_lossy(&output.stdout).lines() {
            match line.strip_suffix(": test").or_else(|| line.strip_suffix(": benchmark")) {
                Some(name) => names.push(name.to_owned()),
                None if matches!(self.kind, ForeignKind::CustomHarness) && !line.is_empty() => {
                    return Err(Error::NotAListing { binary, line: line.to_owned() });
                }
                None => {}
            }
        }
        Ok(names)
    }

    /// Its tests. If it must be asked for them, `command` starts it.
    pub fn read_manifest(&self, command: impl Fn() -> Command) -> Result<Manifest> {
        let tests = match &self.kind {
            ForeignKind::Program => vec![Test::named(MAIN)],
            ForeignKind::Doctests(all) => all.tests.iter().map(|it| it.test.clone()).collect(),
            ForeignKind::Libtest | ForeignKind::CustomHarness => {
                let (mut names, mut only_ignored) = (self.list(command())?, command());
                only_ignored.arg("--ignored");
                let ignored = BTreeSet::from_iter(self.list(only_ignored)?);
                // A custom harness may leave its ignored tests out of the first list.
                let listed = BTreeSet::from_iter(names.iter().cloned());
                names.extend(ignored.difference(&listed).cloned());
                let test = |name: &String| Test {
                    ignored: ignored.contains(name).then(String::new),
                    ..Test::named(name)
                };
                names.iter().map(test).collect()
            }
        };
        Ok(manifest(&self.binary, tests))
    }

    /// Runs `command`, which starts this binary on the tests of these `names`, to its end.
    pub(super) fn run<'a>(
        &self,
        mut command: Command,
        names: &[&'a str],
        lease: Option<&mut Lease>,
        limit: Option<Duration>,
        console: &mut dyn Console,
    ) -> Result<ForeignRun<'a>, Outcome> {
        let cannot_start = |error: &dyn std::fmt::Display| {
            Outcome::NotRun(match self.runner.first() {
                Some(runner) => {
                    format!("cannot start the target runner {}: {error}", runner.display())
                }
                None => format!("cannot start the test's process: {error}"),
            })
        };
        // A target runner may start the binary on another machine, which has no such folder.
        let keeps_log = self.runner.is_empty() && matches!(self.kind, ForeignKind::Libtest);
        let folder = keeps_log.then(runtime_folder).transpose();
        let file = format!("log-{:x}", digest((std::process::id(), names)));
        let log = folder.map_err(|error| cannot_start(&error))?.map(|folder| folder.join(file));
        command.args(log.iter().flat_map(|path| ["--logfile".as_ref(), path.as_os_str()]));
        command.env(variable::INSIDE_TEST, "1").stdin(Stdio::null());
        let mut process = Supervisor::spawn(command, Wiring::Plain, Outputs::Separate)
            .map_err(|error| cannot_start(&error))?;
        lease.map(|lease| lease.give_to(process.id())).transpose().map_err(cannot_lease)?;
        let mut tee = Tee { console, kept: Captured::default(), held: keeps_log.then(Vec::new) };
        let stop = process.wait(limit, &mut tee);
        tee.release();

        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        let (stdout, stderr) = (text(tee.kept.stdout), text(tee.kept.stderr));
        let logged = log.and_then(|path| {
            std::fs::read(&path).ok().inspect(|_| drop(std::fs::remove_file(&path)))
        });
        let results = match logged {
            Some(logged) => LibtestResults::from_log(names, &text(logged)),
            None => LibtestResults::from_stdout(names, &stdout),
        };
        Ok(ForeignRun { stop, results, stdout, stderr })
    }
}

/// A process that has stopped.
pub(super) struct ForeignRun<'a> {
    pub stop: Stop,
    pub results: LibtestResults<'a>,
    pub stdout: String,
    pub stderr: String,
}

/// Passes output on, and keeps all of it, since `matches` is judged on a whole message.
struct Tee<'a> {
    console: &'a mut dyn Console,
    kept: Captured,
    /// While libtest's warning about our `--logfile` is still to come: the end of standard error so
    /// far, as far as that may be the warning's start.
    held: Option<Vec<u8>>,
}

impl Tee<'_> {
    fn pass_on(&mut self, stream: Stream, bytes: &[u8]) {
        self.kept.output(stream, bytes);
        self.console.output(stream, bytes);
    }

    fn release(&mut self) {
        let held = self.held.take().unwrap_or_default();
        self.pass_on(Stream::Err, &held);
    }
}

impl Console for Tee<'_> {
    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        let Some(mut text) = self.held.take_if(|_| stream == Stream::Err) else {
            return self.pass_on(stream, bytes);
        };
        text.extend_from_slice(bytes);
        let length = LOGFILE_WARNING.len();
        if let Some(at) = text.windows(length).position(|window| window == LOGFILE_WARNING) {
            text.drain(at..at + length);
        } else {
            let mut starts = text.len().saturating_sub(length)..text.len();
            let start = starts.find(|&at| LOGFILE_WARNING.starts_with(&text[at..]));
            self.held = Some(text.split_off(start.unwrap_or(text.len())));
        }
        self.pass_on(stream, &text);
    }

    fn caller(&mut self) -> Caller {
        self.console.caller()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn libtests_warning_is_taken_out_however_the_output_is_cut_up() {
        let with_warning = [b"set-up: w\n", LOGFILE_WARNING, b"the test's own warn"].concat();
        for (stderr, expected) in
            [(&with_warning[..], &b"set-up: w\nthe test's own warn"[..]), (b"a warn", b"a warn")]
        {
            for size in 1..=stderr.len() {
                let mut shown = Captured::default();
                let mut tee =
                    Tee { console: &mut shown, kept: Captured::default(), held: Some(Vec::new()) };
                stderr.chunks(size).for_each(|chunk| tee.output(Stream::Err, chunk));
                tee.release();
                assert_eq!(shown.stderr, expected, "in chunks of {size}");
            }
        }
    }
}
