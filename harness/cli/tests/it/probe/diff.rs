//! `probe --diff`.

use gpugate_testkit::{Library, Scenario};
use serde_json::json;

use super::{Ran, assert_has, assert_row, on};

fn saved(scenario: Scenario) -> String {
    on(scenario).run(&["probe", "--json"]).stdout
}

fn diff(file: &str, now: Scenario, more: &[&str]) -> Ran {
    let rig = on(now);
    rig.folder.write("saved.json", file);
    rig.run(&[&["probe", "--diff", "saved.json"], more].concat())
}

#[test]
fn a_machine_does_not_differ_from_itself_however_the_file_was_saved() {
    let file = saved(Scenario::unequal_pair());
    for file in [file.clone(), format!("\u{feff}{}", file.replace('\n', "\r\n"))] {
        let ran = diff(&file, Scenario::unequal_pair(), &[]);
        ran.exited(0);
    }
}

#[test]
fn each_changed_fact_is_shown() {
    let now = Scenario { driver_version: "590.1".into(), ..Scenario::h100() }.without(Library::Egl);
    let ran = diff(&saved(Scenario::h100()), now, &[]);
    ran.exited(1);
    assert_row(&ran.stdout, "driver.version 580.65.06 590.1");
    assert_row(&ran.stdout, "gpu.egl 0 true false");
    assert_has(&ran.stdout, &["no libEGL"]);
}

#[test]
fn lost_devices_and_peers_are_shown() {
    let ran = diff(&saved(Scenario::gpus(2)), Scenario::gpus(2).peer_access(false), &["--json"]);
    let differences: serde_json::Value = ran.json();
    assert_eq!(differences[0], json!({"fact": "peers", "device": 0, "saved": [1], "here": []}));

    let ran = diff(&saved(Scenario::h100()), Scenario::no_gpu(), &[]);
    assert_row(&ran.stdout, "stack usable absent");
    assert_row(&ran.stdout, "gpu.count 1 0");
    assert_eq!(
        diff(&saved(Scenario::h100()), Scenario::h100().failing("cuInit", 803), &[]).code.unwrap(),
        3
    );
}

#[test]
fn a_file_that_is_no_machine_is_bad_input() {
    let later = saved(Scenario::no_gpu()).replace("\"format\": 1", "\"format\": 3");
    for (file, cause) in [("{", "line 1"), (&later, "format version 3")] {
        let ran = diff(file, Scenario::no_gpu(), &[]);
        ran.exited(2);
        assert_has(&ran.stderr, &["saved.json", cause]);
    }
}
