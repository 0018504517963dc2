//! How the product's crates and modules may depend on each other.

mod imports;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;

use gpugate_testkit::{Folder, Ran};
use imports::Import;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const CRATE_ROOTS: [&str; 6] = [
    "capabilities/src/lib.rs",
    "harness/cli/src/main.rs",
    "harness/engine/src/lib.rs",
    "harness/macros/src/lib.rs",
    "harness/rules/src/lib.rs",
    "harness/runner/src/lib.rs",
];

/// Each group of modules that import each other in a circle, with the imports between them.
///
/// A module stands for everything inside it, so `a::x -> b::y` and `b::z -> a::w` are a circle of
/// `a` and `b`. A module's own file is the node `self`, beside its children.
fn circles(crate_root: &Path) -> Vec<String> {
    let mut edges = BTreeMap::<(String, String), Import>::new();
    for import in imports::of_crate(crate_root) {
        let shared = import.from.iter().zip(&import.to).take_while(|(a, b)| a == b).count();
        let node = |path: &[String]| {
            format!("{}::{}", path[..shared].join("::"), path.get(shared).map_or("self", |it| it))
        };
        edges.entry((node(&import.from), node(&import.to))).or_insert(import);
    }
    let reachable = |start: &String| {
        let (mut seen, mut queue) = (BTreeSet::new(), vec![start.clone()]);
        while let Some(node) = queue.pop() {
            let next = edges.keys().filter(|(from, _)| *from == node).map(|(_, to)| to);
            queue.extend(next.filter(|to| seen.insert(to.to_string())).cloned());
        }
        seen
    };
    let mut groups = BTreeMap::<Vec<String>, String>::new();
    for ((from, to), import) in &edges {
        if reachable(to).contains(from) {
            let group = reachable(from).into_iter().filter(|node| reachable(node).contains(from));
            *groups.entry(group.collect()).or_default() += &format!("\n    {import}");
        }
    }
    groups.into_iter().map(|(group, imports)| group.join(", ") + &imports).collect()
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    let mut found = String::new();
    for root in CRATE_ROOTS {
        for circle in circles(&Path::new(ROOT).join(root)) {
            found += &format!("{root}: {circle}\n");
        }
    }
    assert!(found.is_empty(), "move what these modules share into a file of its own:\n{found}");
}

#[test]
fn the_command_does_not_depend_on_the_runner() {
    let mut tree = Command::new(env!("CARGO"));
    tree.args(["tree", "--frozen", "--package=gpugate-cli", "--edges=no-dev", "--prefix=none"]);
    let tree = Ran::of(tree.current_dir(ROOT));
    let names = Vec::from_iter(tree.exited(0).stdout.lines().filter_map(|l| l.split(' ').next()));
    assert!(names.contains(&"gpugate-engine"), "{names:?}");
    assert!(!names.contains(&"gpugate"), "see `cargo tree -p gpugate-cli --invert gpugate`");
}

#[test]
fn circles_are_found_through_re_exports_macros_and_parents() {
    const LIB: &str = "mod a; mod b; pub use a::{A as Alias, x::*}; pub use b::B;";
    let a_and_b = &["crate::a, crate::b"][..];
    for (a, x, b, expected) in [
        ("use crate::B;", "use super::A;", "", &[][..]),
        ("use crate::B;", "", "#[cfg(test)] mod tests { use crate::Alias; }", &[]),
        (
            "use crate::B;",
            "use super::B; pub(super) fn f() {}",
            "/// [`crate::Alias`]\nfn f() {}",
            &[],
        ),
        ("use crate::B;", "", "use crate::{Alias};", a_and_b),
        ("use crate::B;", "", "fn f() { use super::{a::{self}}; }", a_and_b),
        ("", "use crate::b::*;", "fn f() { println!(\"{}\", crate::X); }", a_and_b),
        ("use crate::B; #[macro_export] macro_rules! m { () => {} }", "", "crate::m!();", a_and_b),
        ("fn f() { x::X; }", "use super::A;", "", &["crate::a::self, crate::a::x"]),
        ("pub use x::X;", "impl super::A {}", "", &["crate::a::self, crate::a::x"]),
    ] {
        let folder = Folder::default();
        folder.write("lib.rs", LIB);
        folder.write("a/mod.rs", format!("pub mod x; pub struct A; {a}"));
        folder.write("a/x.rs", format!("pub struct X; {x}"));
        folder.write("b.rs", format!("pub struct B; {b}"));
        let found = circles(&folder.path("lib.rs"));
        let groups = Vec::from_iter(found.iter().filter_map(|circle| circle.lines().next()));
        assert_eq!(groups, expected, "a: {a}\nx: {x}\nb: {b}");
    }
}
