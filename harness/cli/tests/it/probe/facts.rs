//! `gpugate facts`.

use gpugate_capabilities::catalogue;
use gpugate_testkit::Scenario;
use serde_json::{Value, json};

use super::{assert_row, on};

#[test]
fn each_fact_is_listed_with_its_value_on_each_device() {
    let ran = on(Scenario::unequal_pair()).run(&["facts"]);
    ran.exited(0);
    assert_row(&ran.stdout, "gpu.sm version 9.0 | 7.5 Compute capability");
    assert_row(&ran.stdout, "gpu.count integer 2 How many");
    assert_row(&ran.stdout, "tool('NAME') true or false This program");
}

#[test]
fn the_json_list_covers_the_catalogue_and_the_named_conditions() {
    let rig = on(Scenario::unequal_pair());
    rig.folder.write("Cargo.toml", "[workspace]\n");
    rig.folder.write(".config/gpugate.toml", "[conditions]\nnew = \"gpu.sm >= 8.0\"\n");
    let facts: Vec<Value> = rig.run(&["facts", "--json"]).json();
    assert_eq!(facts.len(), catalogue::all().count() + 1);
    let values = |name: &str| &facts.iter().find(|fact| fact["name"] == name).unwrap()["values"];
    assert_eq!(values("gpu.arch"), &json!(["hopper", "turing"]));
    assert_eq!(values("custom.new"), &json!([true, false]));
}

#[test]
fn the_list_needs_no_gpu_and_a_broken_stack_is_reported() {
    let ran = on(Scenario::no_gpu()).run(&["facts"]);
    ran.exited(0);
    assert_row(&ran.stdout, "gpu.sm version n/a");
    let ran = on(Scenario::h100().failing("cuInit", 803)).run(&["facts"]);
    ran.exited(3);
    assert_row(&ran.stdout, "gpu.sm version unreadable");
    assert_row(&ran.stdout, "The GPU stack is broken: cuInit returned 803");
}
