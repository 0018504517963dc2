//! `gpugate probe` and `gpugate facts` on fake machines.

mod build;
mod check;
mod deep;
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
mod toolkits;
mod variables;

use std::process::Command;

use gpugate_capabilities::{Machine, Reading};
use gpugate_testkit::{Fake, Folder, Ran, Scenario};

/// A fake machine, with an empty folder to work in.
struct Rig {
    fake: Fake,
    folder: Folder,
    variables: Vec<(&'static str, String)>,
}

/// What `probe --json` said.
struct Seen(Machine);

fn on(scenario: Scenario) -> Rig {
    Rig { fake: Fake::new(&scenario), folder: Folder::default(), variables: Vec::new() }
}

impl Rig {
    fn env(mut self, name: &'static str, value: &str) -> Self {
        self.variables.push((name, value.to_owned()));
        self
    }

    fn mask(self, mask: &str) -> Self {
        self.env("CUDA_VISIBLE_DEVICES", mask)
    }

    fn run(&self, arguments: &[&str]) -> Ran {
        let mut command = Command::new(crate::cli::GPUGATE);
        command.args(arguments).current_dir(self.folder.root());
        command.env_remove("NEXTEST_WORKSPACE_ROOT");
        Ran::of(self.fake.apply(&mut command).envs(self.variables.clone()))
    }

    fn check(&self, condition: &str) -> i32 {
        self.run(&["probe", "--check", condition]).code.unwrap()
    }

    fn table(&self) -> String {
        self.run(&["probe"]).stdout
    }

    #[track_caller]
    fn probe(&self) -> Seen {
        let ran = self.run(&["probe", "--json"]);
        let machine: Machine = ran.json();
        ran.exited(if machine.stack.is_broken() { 3 } else { 0 });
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
