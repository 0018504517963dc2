//! `gpugate probe` and `gpugate facts` on fake machines.

mod check;
mod diff;
mod egl;
mod facts;
mod faults;
mod masks;
mod mig;
mod nvml;
mod platforms;
mod software;
mod stack;
mod table;

use std::process::Command;

use gpugate_capabilities::{Machine, Reading, Stack};
use gpugate_testkit::{Fake, Scenario};
use tempfile::TempDir;

/// A fake machine, with an empty folder to work in.
struct Rig {
    fake: Fake,
    folder: TempDir,
    variables: Vec<(&'static str, String)>,
}

struct Ran {
    code: i32,
    stdout: String,
    stderr: String,
}

/// What `probe --json` said.
struct Seen(Machine);

fn on(scenario: Scenario) -> Rig {
    Rig { fake: Fake::new(&scenario), folder: TempDir::new().unwrap(), variables: Vec::new() }
}

impl Rig {
    fn env(mut self, name: &'static str, value: &str) -> Self {
        self.variables.push((name, value.to_owned()));
        self
    }

    fn mask(self, mask: &str) -> Self {
        self.env("CUDA_VISIBLE_DEVICES", mask)
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    fn run(&self, arguments: &[&str]) -> Ran {
        let mut command = Command::new(env!("CARGO_BIN_EXE_gpugate"));
        command.args(arguments).current_dir(&self.folder).env_remove("NEXTEST_WORKSPACE_ROOT");
        let output = self.fake.apply(&mut command).envs(self.variables.clone()).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let code = output.status.code().unwrap();
        Ran { code, stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    fn check(&self, condition: &str) -> i32 {
        self.run(&["probe", "--check", condition]).code
    }

    fn table(&self) -> String {
        self.run(&["probe"]).stdout
    }

    #[track_caller]
    fn probe(&self) -> Seen {
        let ran = self.run(&["probe", "--json"]);
        let machine: Machine = serde_json::from_str(&ran.stdout).expect(&ran.stderr);
        assert_eq!(ran.code, if matches!(machine.stack, Stack::Broken { .. }) { 3 } else { 0 });
        Seen(machine)
    }
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

/// Whether some line has these cells, however the columns are padded.
#[track_caller]
fn assert_row(table: &str, cells: &str) {
    let squeeze = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    let squeezed: Vec<String> = table.lines().map(squeeze).collect();
    assert!(squeezed.iter().any(|line| line.starts_with(cells)), "no row {cells:?} in:\n{table}");
}

impl Seen {
    /// The fact on each device, or on the host if there is none. One with no value is `n/a` or `?`.
    fn all(&self, fact: &str) -> Vec<String> {
        let fact = fact.parse().unwrap();
        let show = |device| match &*self.0.reading(&fact, device) {
            Reading::Value(value) => value.to_string(),
            Reading::NotApplicable(_) => "n/a".to_owned(),
            Reading::Unreadable(_) => "?".to_owned(),
        };
        self.0.viewpoints().map(show).collect()
    }

    /// These facts on the first device.
    fn first(&self, facts: &[&str]) -> Vec<String> {
        facts.iter().map(|fact| self.all(fact).remove(0)).collect()
    }

    fn why(&self, fact: &str) -> String {
        self.0.reading(&fact.parse().unwrap(), Some(0)).to_string()
    }

    #[track_caller]
    fn assert_stack(&self, state: &str, parts: &[&str]) {
        let stack = self.0.stack.to_string();
        assert!(stack.starts_with(state), "{stack}");
        assert_has(&stack, parts);
    }
}
