//! How a pool starts its workers.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use gpugate_engine::variable;

use crate::worker;

/// What every worker of a pool has in common.
#[derive(Debug, Clone)]
pub(crate) struct Launch {
    pub program: PathBuf,
    /// Their working directory and environment, unless they inherit this process's.
    pub surroundings: Option<(PathBuf, Vec<(OsString, OsString)>)>,
    /// Whether stdout and stderr arrive as one stream.
    pub merge: bool,
}

impl Launch {
    pub(super) fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        if let Some((folder, environment)) = &self.surroundings {
            command.current_dir(folder).env_clear().envs(environment.iter().cloned());
        }
        command.arg(worker::FLAG).env(variable::INSIDE_TEST, "1");
        command
    }
}
