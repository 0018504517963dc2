//! What the macros have registered in this binary.
#![allow(missing_docs, reason = "only the macros fill these in")]

use std::collections::HashMap;
use std::path::Path;

use gpugate_capabilities::FormatVersion;
pub use gpugate_engine::CustomFact;
use gpugate_rules::{BinaryId, Harness, Manifest, Rule, Test, Tier};
use linkme::distributed_slice;

/// The cargo target that `main!()` stands in.
pub struct Target {
    pub package: &'static str,
    pub package_folder: &'static str,
    pub crate_name: &'static str,
    pub bin_name: Option<&'static str>,
    pub is_integration: bool,
    pub file: &'static str,
}

pub struct TestItem {
    pub module: &'static str,
    /// A [`Test`] as JSON, whose names lack the module.
    pub declared: &'static str,
    pub should_panic: Option<&'static str>,
    pub body: fn() -> Result<(), String>,
}

pub struct ModuleItem {
    pub module: &'static str,
    /// Its [`Rule`]s as JSON.
    pub rules: &'static str,
}

pub struct FactItem {
    pub fact: CustomFact,
    pub read: fn() -> Result<bool, String>,
}

pub struct AskedItem {
    /// A condition and its place, as JSON.
    pub asked: &'static str,
}

#[distributed_slice]
pub static TESTS: [fn() -> TestItem];
#[distributed_slice]
pub static MODULES: [fn() -> ModuleItem];
#[distributed_slice]
pub static FACTS: [fn() -> FactItem];
#[distributed_slice]
pub static ASKED: [fn() -> AskedItem];

/// What a `#[gpu_test]` does in a target that still has libtest's harness.
pub fn wrong_harness() {
    panic!(
        "this `#[gpu_test]` did not run: its target needs `harness = false` in Cargo.toml, and \
         `gpugate::main!();` at the top of its root file"
    );
}

impl Target {
    /// The id that nextest gives the binary, or would.
    pub(crate) fn binary_id(&self) -> BinaryId {
        let package = self.package;
        let id = std::env::var("NEXTEST_BINARY_ID")
            .ok()
            .filter(|id| id.split("::").next() == Some(package));
        let id = id.unwrap_or_else(|| match self.bin_name {
            Some(name) => format!("{package}::bin/{name}"),
            None if self.is_integration => format!("{package}::{}", self.name()),
            None => package.to_owned(),
        });
        id.as_str().into()
    }

    /// The target's name, with any `-` that cargo replaced in the crate's name put back.
    fn name(&self) -> &str {
        let stems = Path::new(self.file).ancestors().filter_map(|path| path.file_stem()?.to_str());
        stems
            .take(2)
            .find(|stem| stem.replace('-', "_") == self.crate_name)
            .unwrap_or(self.crate_name)
    }
}

fn parse<T: serde::de::DeserializeOwned>(json: &str) -> T {
    serde_json::from_str(json).expect("the macros write what this crate reads")
}

/// The manifest of this binary. Its tests are in the order of [`TESTS`].
pub(crate) fn manifest(binary: BinaryId) -> Manifest {
    let mut by_module: HashMap<&str, Vec<Rule>> = HashMap::new();
    for item in MODULES.iter().map(|item| item()) {
        let tier = Tier::Module(item.module.matches("::").count() as u8);
        let rules = parse::<Vec<Rule>>(item.rules).into_iter().map(|rule| Rule { tier, ..rule });
        by_module.entry(item.module).or_default().extend(rules);
    }
    let describe = |item: TestItem| {
        let mut test: Test = parse(item.declared);
        let module = item.module.replace("r#", "");
        let mut path: Vec<&str> = module.split("::").skip(1).collect();
        if let Some(function) = &mut test.function {
            let depth = path.iter().rposition(|segment| segment == function).map_or(0, |at| at + 1);
            *function = path[..depth].join("::");
        }
        path.push(&test.name);
        test.name = path.join("::");
        let ends = item.module.match_indices("::").map(|(at, _)| at).chain([item.module.len()]);
        let inherited = ends.filter_map(|end| by_module.get(&item.module[..end])).flatten();
        test.rules.splice(..0, inherited.cloned());
        test
    };
    Manifest {
        format: FormatVersion,
        binary,
        harness: Harness::Gpugate,
        tests: TESTS.iter().map(|item| describe(item())).collect(),
        custom_facts: FACTS.iter().map(|item| item().fact.name.to_owned()).collect(),
        asked: ASKED.iter().map(|item| parse(item().asked)).collect(),
    }
}
