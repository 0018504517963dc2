//! A binary's plans, in a folder that the processes of a run share.
//!
//! nextest starts a process for each test, which must not read every other test's plan. So the
//! plans are spread over several files by name, a line for each, and only one line is parsed.

use std::collections::HashMap;
use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use serde::de::DeserializeOwned;

use super::suite::{ListedTest, PlannedSuite, PlannedTest, Suite};
use crate::error::{Context, Result};
use crate::files::digest;

const PLAN_FILES: u64 = 64;

pub(crate) struct PlanStore {
    pub folder: PathBuf,
}

fn file_of(test: &str) -> String {
    format!("plans-{}", digest(test) % PLAN_FILES)
}

fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("a plan is plain data")
}

impl PlanStore {
    /// Writes the folder, which appears whole or not at all.
    pub fn write(&self, PlannedSuite { suite, tests }: &PlannedSuite) -> Result<()> {
        let listing = Vec::from_iter(tests.iter().map(PlannedTest::listed));
        let mut files = HashMap::from([
            ("suite".to_owned(), to_json(suite)),
            ("machine".to_owned(), suite.machine_json.clone()),
            ("listing".to_owned(), to_json(&listing)),
        ]);
        for test in tests {
            files.entry(file_of(&test.name)).or_default().extend([&*to_json(test), "\n"]);
        }
        let partial = self.folder.with_extension("partial");
        let write = || {
            fs::create_dir_all(&partial)?;
            files.iter().try_for_each(|(name, text)| fs::write(partial.join(name), text))?;
            fs::rename(&partial, &self.folder)
        };
        write().context("write the plans to", &self.folder)
    }

    pub fn suite(&self) -> Result<Suite> {
        Ok(Suite { machine_json: self.read("machine")?, ..self.parse(&self.read("suite")?)? })
    }

    pub fn listing(&self) -> Result<Vec<ListedTest>> {
        self.parse(&self.read("listing")?)
    }

    /// The plan of the test of this name, if the binary has one.
    pub fn test(&self, name: &str) -> Result<Option<PlannedTest>> {
        let lines = match fs::read_to_string(self.folder.join(file_of(name))) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            lines => lines.context("read the plans in", &self.folder)?,
        };
        let start = format!("{{\"name\":{},", to_json(&name));
        lines.lines().find(|line| line.starts_with(&start)).map(|line| self.parse(line)).transpose()
    }

    fn read(&self, file: &str) -> Result<String> {
        fs::read_to_string(self.folder.join(file)).context("read the plans in", &self.folder)
    }

    fn parse<T: DeserializeOwned>(&self, json: &str) -> Result<T> {
        serde_json::from_str(json).context("read the plans in", &self.folder)
    }
}
