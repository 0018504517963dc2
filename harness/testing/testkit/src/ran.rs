//! What a command printed and recorded.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::process::{Command, Output};

use gpugate_rules::{ProblemRecord, Record, ResultRecord};

/// What a runner showed for a test.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    /// nextest's `PASS`, or libtest's `ok`.
    Pass,
    /// Any of nextest's failures, or libtest's `FAILED`.
    Fail,
    /// nextest's `SKIP`, or libtest's `ignored`.
    Skip,
}

/// A command that has ended. Its `Display` is all that it printed.
#[derive(Debug)]
pub struct Ran {
    /// Its exit code, unless a signal killed it.
    pub code: Option<i32>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
    /// The record files that it made.
    pub record_files: Vec<PathBuf>,
}

impl Ran {
    /// Wraps a command's output.
    pub fn new(output: &Output, record_files: Vec<PathBuf>) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let (stdout, stderr) = (text(&output.stdout), text(&output.stderr));
        Self { code: output.status.code(), stdout, stderr, record_files }
    }

    /// Runs a command whose records are of no interest.
    pub fn of(command: &mut Command) -> Self {
        Self::new(&command.output().expect("the command starts"), Vec::new())
    }

    /// Its standard output, as JSON.
    #[track_caller]
    pub fn json<T: serde::de::DeserializeOwned>(&self) -> T {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}:\n{self}"))
    }

    /// Asserts the exit code.
    #[track_caller]
    pub fn exited(&self, code: i32) -> &Self {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    /// Asserts that either output holds `text`.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(self.to_string().contains(text), "{text:?} is not in:\n{self}");
        self
    }

    /// Asserts that neither output holds `text`.
    #[track_caller]
    pub fn never_says(&self, text: &str) -> &Self {
        assert!(!self.to_string().contains(text), "{text:?} is in:\n{self}");
        self
    }

    /// What nextest, or else libtest, showed for each test.
    pub fn statuses(&self) -> BTreeMap<String, Status> {
        let from_nextest = |line: &str| {
            let (label, rest) = line.trim_start().split_once(" [")?;
            let status = match label {
                "PASS" => Status::Pass,
                "SKIP" => Status::Skip,
                "FAIL" | "TIMEOUT" | "LEAK" | "ABORT" => Status::Fail,
                _ => label.starts_with("SIG").then_some(Status::Fail)?,
            };
            Some((rest.rsplit(' ').next()?.to_owned(), status))
        };
        let from_libtest = |line: &str| {
            let (name, result) = line.strip_prefix("test ")?.split_once(" ... ")?;
            let status = match result.split([',', ' ']).next()? {
                "ok" => Status::Pass,
                "FAILED" => Status::Fail,
                word => (word == "ignored").then_some(Status::Skip)?,
            };
            Some((name.trim().to_owned(), status))
        };
        match self.stderr.contains("Nextest run ID") {
            true => self.stderr.lines().filter_map(from_nextest).collect(),
            false => self.stdout.lines().filter_map(from_libtest).collect(),
        }
    }

    /// The program that cargo built, by its JSON messages.
    #[track_caller]
    pub fn executable(&self) -> PathBuf {
        let messages =
            serde_json::Deserializer::from_str(&self.stdout).into_iter::<serde_json::Value>();
        let path =
            messages.flatten().find_map(|message| Some(message["executable"].as_str()?.into()));
        path.unwrap_or_else(|| panic!("nothing was built:\n{self}"))
    }

    /// Every record that it wrote.
    pub fn records(&self) -> Vec<Record> {
        let read = |path| std::fs::read_to_string(path).expect("a record file");
        let text: String = self.record_files.iter().map(read).collect();
        text.lines().map(|line| serde_json::from_str(line).expect("a record")).collect()
    }

    /// The problems that it recorded.
    pub fn problems(&self) -> Vec<ProblemRecord> {
        let problem = |record| if let Record::Problem(it) = record { Some(it) } else { None };
        self.records().into_iter().filter_map(problem).collect()
    }

    /// The last result of each test.
    pub fn results(&self) -> BTreeMap<String, ResultRecord> {
        let result = |record| match record {
            Record::Result(result) => Some((result.test.clone(), result)),
            _ => None,
        };
        self.records().into_iter().filter_map(result).collect()
    }
}

impl fmt::Display for Ran {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}", self.stdout, self.stderr)
    }
}
