//! `lists::for_binary`, and the index that it keeps of large lists.

#![cfg(unix)]

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::Command;

use gpugate_capabilities::FormatVersion;
use gpugate_engine::{Workspace, lists, runtime_folder, variable};
use gpugate_rules::{Harness, Manifest, Rule, Test};
use tempfile::TempDir;

/// Runs the test of this name in a child process that has a runtime folder of its own. Only the
/// child calls `body`.
fn in_child(name: &str, body: impl FnOnce(Project)) {
    const IS_CHILD: &str = "FIXTURE_IS_CHILD";
    if std::env::var_os(IS_CHILD).is_some() {
        return body(Project(TempDir::new().unwrap()));
    }
    let runtime = TempDir::new().unwrap();
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", name]).env(IS_CHILD, "1").env(variable::RUNTIME_DIR, runtime.path());
    let said = String::from_utf8(child.output().unwrap().stdout).unwrap();
    assert!(said.contains("test result: ok. 1 passed"), "{said}");
}

struct Project(TempDir);

impl Project {
    fn workspace(&self) -> Workspace {
        Workspace::at(self.0.path().into()).unwrap()
    }

    fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.0.path().join("skiplists").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    /// Writes a list that is large enough to be indexed, and that skips `mine` for this reason.
    fn write_large(&self, reason: &str) -> PathBuf {
        let skip = |test: &str, why| format!("[[skip]]\ntests = '{test}'\nreason = '{why}'\n");
        let others = String::from_iter((0..300).map(|n| skip(&format!("other_{n}"), "filler")));
        self.write("large.toml", &(skip("mine", reason) + &others))
    }

    /// Each rule that the test `mine` gets, with its place.
    fn rules(&self) -> Vec<String> {
        let manifest = manifest("pkg::gpu", &["mine"]);
        let skiplist = lists::for_binary(&self.workspace(), &manifest).unwrap();
        let rules = skiplist.rules(&manifest.binary, &manifest.tests[0]);
        rules.iter().map(|rule| format!("{} {}", rule.marker, rule.place)).collect()
    }
}

fn manifest(binary: &str, tests: &[&str]) -> Manifest {
    Manifest {
        format: FormatVersion,
        binary: binary.into(),
        harness: Harness::Foreign,
        tests: tests.iter().copied().map(Test::named).collect(),
        custom_facts: Vec::new(),
        asked: Vec::new(),
    }
}

fn cache_folder() -> PathBuf {
    runtime_folder().unwrap().join("skiplist-index")
}

fn cached_files() -> Vec<PathBuf> {
    cache_folder().read_dir().into_iter().flatten().map(|file| file.unwrap().path()).collect()
}

const VARIED: &str = r#"
[[xfail]]
tests = ["copies", "m::*", 'star\*']
when = "os == linux && (gpu.name ~ 'Orin*' || gpu.memory >= 16GiB)"
bug = "owner/repo#12"
matches = "never\nwritten"
strict = false
review_by = 2027-07-01

[[flaky]]
tests = "*::sum"
binary = "my-pkg::*"
bug = "NVBUG-6952048"
attempts = 5

[[require]]
tests = "*big*"
binary = "other"
requires = "lib.nvrtc >= 12.4"
gpus = "2..=4"
peers = true

[[mark]]
tests = "*"
binary = "my_pkg::gpu"
timeout = "2m"
threads = 4
thread_unsafe = { when = "wsl", reason = "one latch" }

[[skip]]
tests = "m::sum"
reason = "it hangs"
"#;

#[test]
fn a_binary_gets_just_its_own_entries_and_the_same_rules_as_from_all_lists() {
    in_child(
        "a_binary_gets_just_its_own_entries_and_the_same_rules_as_from_all_lists",
        |project| {
            project.write_large("r");
            project.write("varied.toml", VARIED);
            let all = lists::load(&project.workspace()).unwrap();
            for (binary, tests, entries) in [
                ("my-pkg::gpu", &["m::sum", "copies::case_2_big", "other_7", "é"][..], 5),
                ("my_pkg::cpu", &["n::sum", "star*", "starry"], 2),
                ("other", &["a_big_one", "n::sum", "mine"], 2),
                ("other", &["unlisted"], 0),
            ] {
                let manifest = manifest(binary, tests);
                let own = lists::for_binary(&project.workspace(), &manifest).unwrap();
                assert_eq!(own.entries().len(), entries, "{binary} {tests:?}");
                assert!(own.entries().iter().all(|entry| all.entries().contains(entry)));
                for test in &manifest.tests {
                    let expected: Vec<&Rule> = all.rules(&manifest.binary, test);
                    assert_eq!(
                        own.rules(&manifest.binary, test),
                        expected,
                        "{binary} {}",
                        test.name
                    );
                }
            }
        },
    );
}

#[test]
fn callers_share_one_index_and_a_small_list_needs_none() {
    in_child("callers_share_one_index_and_a_small_list_needs_none", |project| {
        project.write("small.toml", "[[mark]]\ntests = 'mine'\nisolated = true\n");
        assert_eq!(project.rules(), ["isolated skiplists/small.toml:1"]);
        assert_eq!(runtime_folder().unwrap().read_dir().unwrap().count(), 0);

        project.write_large("r");
        // An index that is written again is a new file, so each caller must see the same one.
        let plan_and_open_index = || {
            assert_eq!(project.rules().len(), 2);
            let files = cached_files();
            let [file] = &files[..] else { panic!("{files:?}") };
            File::open(file).unwrap()
        };
        let opened = std::thread::scope(|scope| {
            [(); 4].map(|()| scope.spawn(plan_and_open_index)).map(|it| it.join().unwrap())
        });
        let inode = |file: &File| file.metadata().unwrap().ino();
        let last = inode(&plan_and_open_index());
        assert_eq!(opened.each_ref().map(inode), [last; 4]);
    });
}

#[test]
fn an_edit_that_keeps_the_size_and_the_mtime_is_seen() {
    in_child("an_edit_that_keeps_the_size_and_the_mtime_is_seen", |project| {
        let before = project.write_large("old").metadata().unwrap();
        assert_eq!(project.rules(), ["skip (old) skiplists/large.toml:1"]);

        let path = project.write_large("new");
        File::open(&path).unwrap().set_modified(before.modified().unwrap()).unwrap();
        let after = path.metadata().unwrap();
        assert_eq!((after.len(), after.modified().ok()), (before.len(), before.modified().ok()));
        assert_eq!(project.rules(), ["skip (new) skiplists/large.toml:1"]);

        fs::rename(&path, path.with_file_name("renamed.toml")).unwrap();
        assert_eq!(project.rules(), ["skip (new) skiplists/renamed.toml:1"]);

        project.write("torn.toml", "[[skip");
        let error = lists::for_binary(&project.workspace(), &manifest("pkg", &[])).unwrap_err();
        assert!(error.to_string().contains("skiplists/torn.toml:1"), "{error}");
    });
}

#[test]
fn a_damaged_or_wiped_index_is_rebuilt() {
    in_child("a_damaged_or_wiped_index_is_rebuilt", |project| {
        project.write_large("why");
        let expected = ["skip (why) skiplists/large.toml:1"];
        assert_eq!(project.rules(), expected);
        let file = cached_files().remove(0);
        let intact = fs::read(&file).unwrap();

        // This one would still decode, but no longer names the test.
        let mut misspelt = intact.clone();
        misspelt[intact.windows(4).position(|bytes| bytes == b"mine").unwrap()] = b'w';
        for damaged in [&misspelt[..], &intact[..intact.len() / 2], &[]] {
            fs::write(&file, damaged).unwrap();
            assert_eq!(project.rules(), expected);
            assert!(fs::read(&file).unwrap() == intact);
        }

        fs::remove_dir_all(runtime_folder().unwrap()).unwrap();
        assert_eq!(project.rules(), expected);
        assert!(fs::read(&file).unwrap() == intact);

        fs::remove_dir_all(cache_folder()).unwrap();
        fs::write(cache_folder(), "a file where the folder should be").unwrap();
        assert_eq!(project.rules(), expected);
    });
}

#[test]
fn only_a_few_indexes_are_kept() {
    in_child("only_a_few_indexes_are_kept", |project| {
        for edit in 1..=11 {
            project.write_large(&edit.to_string());
            assert_eq!(project.rules(), [format!("skip ({edit}) skiplists/large.toml:1")]);
            assert_eq!(cached_files().len(), edit.min(8));
        }
    });
}
