//! Watches the processes and files of a run from outside.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use gpugate_testkit::{Project, Ran};

/// Long enough for any machine: the tests check that things happen, not how soon.
const PATIENCE: Duration = Duration::from_secs(120);

#[track_caller]
pub fn until(what: &str, mut happened: impl FnMut() -> bool) {
    let began = Instant::now();
    while !happened() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// The live processes that descend from the project's commands.
pub fn processes(project: &Project) -> Vec<u32> {
    let mark = format!("GPUGATE_RUNTIME_DIR={}\0", project.runtime().display());
    let pids = fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|e| e.file_name().to_str()?.parse().ok());
    let is_marked = |pid: &u32| {
        fs::read(format!("/proc/{pid}/environ"))
            .is_ok_and(|e| String::from_utf8_lossy(&e).contains(&mark))
    };
    pids.filter(is_marked).collect()
}

fn holds_run_state(folder: &Path) -> bool {
    fs::read_dir(folder).into_iter().flatten().flatten().any(|entry| {
        entry.file_name().to_string_lossy().starts_with("run-") || holds_run_state(&entry.path())
    })
}

/// Waits until no process, socket, plan or context of the project's runs is left.
#[track_caller]
pub fn until_nothing_is_left(project: &Project) {
    until("every process has gone", || processes(project).is_empty());
    until("every context has gone", || project.fake().live_contexts().is_empty());
    assert!(!holds_run_state(project.runtime()));
}

pub fn start(command: &mut Command) -> Child {
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

pub fn finish(child: Child) -> Ran {
    Ran::new(&child.wait_with_output().unwrap(), Vec::new())
}

/// A journal's lines, sorted. It is emptied for the next run.
pub fn take_journal(project: &Project, name: &str) -> Vec<String> {
    let path = project.path(&format!("{name}.journal"));
    let mut lines: Vec<String> =
        fs::read_to_string(&path).unwrap_or_default().lines().map(Into::into).collect();
    fs::remove_file(path).ok();
    lines.sort();
    lines
}

pub fn signal(name: &str, target: &str) {
    let kill = Command::new("sh").args(["-c", r#"kill -s "$0" -- "$1""#, name, target]).status();
    assert!(kill.unwrap().success());
}

/// Starts the test `hangs`, and gives the run, its worker and the worker's parent.
pub fn hanging(project: &Project, command: &mut Command) -> (Child, String, String) {
    let run = start(command.arg("hangs").process_group(0));
    let journal = project.path("hanging.journal");
    until("the body runs", || std::fs::read(&journal).is_ok_and(|text| text.ends_with(b"\n")));
    let line = take_journal(project, "hanging").remove(0);
    let (worker, parent) = line.split_once(' ').unwrap();
    (run, worker.to_owned(), parent.to_owned())
}
