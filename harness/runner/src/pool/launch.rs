//! How a pool starts its workers.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use gpugate_exec::variable;

use crate::worker;

/// nextest's variables, which differ from test to test, in the order of the environment.
#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Variables(Vec<(String, String)>);

/// What every worker of a pool has in common.
#[derive(Debug, Clone)]
pub(crate) struct Launch {
    pub program: PathBuf,
    pub folder: PathBuf,
    pub environment: Vec<(OsString, OsString)>,
    /// Whether stdout and stderr arrive as one stream.
    pub merge: bool,
}

impl Variables {
    /// This process's environment: what is its test's own, and the rest.
    pub fn split_environment() -> (Self, Vec<(OsString, OsString)>) {
        let (mut own, mut rest) = (Vec::new(), Vec::new());
        for (name, value) in std::env::vars_os() {
            let is_own =
                |name: &&str| name.starts_with("NEXTEST_") || name.starts_with("__NEXTEST_");
            match name.to_str().filter(is_own).and_then(|name| Some((name, value.to_str()?))) {
                Some((name, value)) => own.push((name.to_owned(), value.to_owned())),
                None => rest.push((name, value)),
            }
        }
        (Self(own), rest)
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    /// Whether nextest is trying the test again.
    pub fn is_retry(&self) -> bool {
        self.get("NEXTEST_ATTEMPT").is_some_and(|attempt| attempt != "1")
    }

    /// What to set, and what to unset, to get from `earlier` to these.
    pub(super) fn changes_from(&self, earlier: &Self) -> Vec<(String, Option<String>)> {
        let set = |(name, value): &(String, String)| (name.clone(), Some(value.clone()));
        let pairs = || self.0.iter().zip(&earlier.0);
        if self.0.len() == earlier.0.len() && pairs().all(|(new, old)| new.0 == old.0) {
            return pairs().filter(|(new, old)| new.1 != old.1).map(|(new, _)| set(new)).collect();
        }
        let unset = earlier.0.iter().map(|(name, _)| (name.clone(), None));
        unset.chain(self.0.iter().map(set)).collect()
    }
}

impl Launch {
    /// Workers that are like this process, and this process's own variables.
    pub fn like_this_process(program: PathBuf, merge: bool) -> std::io::Result<(Self, Variables)> {
        let (variables, environment) = Variables::split_environment();
        Ok((Self { program, folder: std::env::current_dir()?, environment, merge }, variables))
    }

    pub(super) fn command(&self, variables: &Variables) -> Command {
        let mut command = Command::new(&self.program);
        command.arg(worker::FLAG).current_dir(&self.folder).env_clear();
        command.envs(self.environment.iter().cloned()).envs(variables.0.iter().cloned());
        command.env(variable::INSIDE_TEST, "1");
        command
    }
}
