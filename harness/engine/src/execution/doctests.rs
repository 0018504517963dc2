//! A library's doctests. rustdoc compiles one at a time, and hands the program over instead of
//! running it, so that a doctest is started, timed and watched like any other test's process.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use gpugate_rules::{Failure, Outcome, Test};
use serde::{Deserialize, Serialize};

use super::libtest_output::{Summary, captured};
use crate::console::{Console, Tail};
use crate::files::digest;
use crate::supervisor::{Stop, Supervisor};
use crate::sys::{Outputs, Wiring};

/// The doctests of one library, and the way to compile them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Doctests {
    /// The tests.
    pub tests: Vec<Doctest>,
    /// What cargo would have run.
    pub rustdoc: RustdocCall,
    /// A command that, given two more words, copies the file of the second to the first.
    pub copier: Vec<OsString>,
    /// Where compiled tests are put.
    pub folder: PathBuf,
}

/// One doctest.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Doctest {
    /// The test, under a name that outlasts edits to its file.
    pub test: Test,
    /// rustdoc's name for it, which has its line.
    pub rustdoc_name: String,
}

/// The command with which cargo runs a library's doctests.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RustdocCall {
    /// rustdoc.
    pub program: OsString,
    /// Its arguments, without any target runner.
    pub arguments: Vec<OsString>,
    /// The variables that cargo sets for it and for the tests.
    pub variables: Vec<(OsString, OsString)>,
    /// The folder that it starts in.
    pub folder: PathBuf,
}

impl RustdocCall {
    /// The command, with these arguments for libtest.
    pub fn command(&self, for_libtest: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).envs(self.variables.iter().cloned());
        // With `--show-output`, rustdoc does not merge all the tests into one program.
        let words = for_libtest.iter().chain(&["--show-output"]);
        command.args(words.map(|word| format!("--test-args={word}")));
        command.current_dir(&self.folder).stdin(Stdio::null());
        command
    }
}

/// What came of compiling a doctest.
pub(super) enum Compiled {
    /// There is nothing to run: it is `no_run` or `compile_fail`, or it does not compile.
    Settled(Outcome),
    Program(DoctestProgram),
}

/// A compiled doctest. Its file is removed with this.
pub(super) struct DoctestProgram {
    pub file: PathBuf,
    pub should_panic: bool,
}

impl Drop for DoctestProgram {
    fn drop(&mut self) {
        // Otherwise it goes with its folder, at the end of the run.
        std::fs::remove_file(&self.file).ok();
    }
}

impl Doctests {
    pub(super) fn compile(
        &self,
        name: &str,
        console: &mut dyn Console,
    ) -> Result<Compiled, Outcome> {
        let not_run = |why: String| Outcome::NotRun(format!("cannot compile this doctest: {why}"));
        let found = self.tests.iter().find(|doctest| doctest.test.name == name);
        let wanted = &found.ok_or_else(|| not_run("rustdoc does not list it".into()))?.rustdoc_name;
        let all = Vec::from_iter(self.tests.iter().map(|doctest| doctest.rustdoc_name.as_str()));
        let mut filters = filters_for(wanted, &all).ok_or_else(|| {
            not_run(format!("no filter of rustdoc's tells `{wanted}` from the other doctests"))
        })?;
        filters.extend(["--include-ignored", "--color=never"]);

        let file = format!("doctest-{:x}", digest((std::process::id(), wanted)));
        let file = self.folder.join(file).with_extension(std::env::consts::EXE_EXTENSION);
        let mut command = self.rustdoc.command(&filters);
        let copier = self.copier.iter().map(OsString::as_os_str).chain([file.as_os_str()]);
        for (index, word) in copier.enumerate() {
            command.arg(if index == 0 { "--test-runtool" } else { "--test-runtool-arg" }).arg(word);
        }
        let mut rustdoc = Supervisor::spawn(command, Wiring::Plain, Outputs::Merged)
            .map_err(|error| not_run(format!("rustdoc does not start: {error}")))?;
        let mut output = Tail::muted(console);
        if let Stop::Interrupted = rustdoc.wait(None, &mut output) {
            return Err(Outcome::Interrupted);
        }

        let output = output.text();
        let summary = Summary::of(&output).filter(|it| it.passed + it.failed == 1);
        let has_failed = summary.ok_or_else(|| not_run(output.trim().to_owned()))?.failed == 1;
        // Of very long errors, only the end has been kept.
        let said = Some(captured(&output, wanted)).filter(|it| !it.is_empty()).unwrap_or(&output);
        let said = said.trim();
        Ok(match (file.exists(), has_failed) {
            // The copier succeeds, and rustdoc takes that for the test's own result.
            (true, should_panic) => Compiled::Program(DoctestProgram { file, should_panic }),
            (false, false) if output.contains(&format!("{wanted} - compile")) => {
                Compiled::Settled(Outcome::Passed)
            }
            (false, true) if !said.starts_with("Test executable failed") => {
                Compiled::Settled(Outcome::Failed(Failure::Fail, said.to_owned()))
            }
            (false, _) => return Err(not_run(format!("rustdoc handed no program over: {said}"))),
        })
    }
}

/// libtest's arguments that pick `wanted` alone from `all`. rustdoc splits them at every space, and
/// each name has spaces, so this takes one word of the name and skips the others that have it.
fn filters_for<'a>(wanted: &'a str, all: &[&'a str]) -> Option<Vec<&'a str>> {
    let with_filter = |filter: &'a str| {
        let mut words = vec![filter];
        for other in all.iter().filter(|other| **other != wanted && other.contains(filter)) {
            words.extend(["--skip", other.split_whitespace().find(|word| !wanted.contains(word))?]);
        }
        Some(words)
    };
    wanted.split_whitespace().rev().filter(|word| !word.starts_with('-')).find_map(with_filter)
}

#[cfg(test)]
mod tests {
    use super::filters_for;

    #[test]
    fn each_doctest_is_picked_alone() {
        let all = [
            "src/lib.rs - (line 2)",
            "src/lib.rs - add (line 12)",
            "src/lib.rs - add (line 112)",
            "src/lib.rs - add_assign (line 12)",
            "src/my file.rs - m::add (line 2)",
        ];
        for wanted in all {
            let words = filters_for(wanted, &all).unwrap();
            let is_skipped = |name: &str| words[1..].chunks(2).any(|skip| name.contains(skip[1]));
            let picked =
                all.into_iter().filter(|name| name.contains(words[0]) && !is_skipped(name));
            assert_eq!(Vec::from_iter(picked), [wanted], "{words:?}");
        }
    }
}
