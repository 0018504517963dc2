//! The tests of this binary: those that the macros have registered, and any that rustc has collected.
#![allow(missing_docs, reason = "only the macros fill these in")]

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use gpugate_capabilities::FormatVersion;
pub use gpugate_engine::CustomFact;
use gpugate_rules::{BinaryId, GpuCount, Harness, Manifest, Marker, Place, Rule, Test, Tier};
use linkme::distributed_slice;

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

pub struct HookItem {
    pub name: &'static str,
    pub run: fn() -> Result<(), String>,
}

/// A `#[test]` that rustc has collected. Its body has printed any error that it returns.
pub struct PlainTest {
    pub name: &'static str,
    pub file: &'static str,
    pub line: usize,
    /// The reason of its `#[ignore]`, which may be empty.
    pub ignored: Option<&'static str>,
    pub should_panic: Option<&'static str>,
    pub body: fn() -> Result<(), String>,
}

/// The plain tests. Most processes need only one of them, so none is converted before it is asked for.
pub trait PlainTests: Send + Sync {
    fn all(&self) -> Vec<PlainTest>;
    fn named(&self, name: &str) -> Option<PlainTest>;
}

/// Set in a binary that runs on the drop-in.
pub(crate) static PLAIN_TESTS: OnceLock<Box<dyn PlainTests>> = OnceLock::new();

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
#[distributed_slice]
pub static AFTER_EACH: [fn() -> HookItem];

/// What a `#[gpu_test]` does in a target that still has libtest's harness.
pub fn wrong_harness() {
    panic!(
        "this `#[gpu_test]` did not run: run `gpugate init --drop-in`, or give its target \
         `harness = false` in Cargo.toml and `gpugate::main!();` at the top of its root file"
    );
}

fn parse<T: serde::de::DeserializeOwned>(json: &str) -> T {
    serde_json::from_str(json).expect("the macros write what this crate reads")
}

/// A module's path without its crate.
fn below_crate(module: &str) -> &str {
    module.split_once("::").map_or("", |(_, path)| path)
}

/// The markers of `mark_module!`, by the module's path below the crate.
struct ModuleRules(HashMap<String, Vec<Rule>>);

impl ModuleRules {
    fn read() -> Self {
        let mut by_module: HashMap<String, Vec<Rule>> = HashMap::new();
        for item in MODULES.iter().map(|item| item()) {
            let tier = Tier::Module(item.module.matches("::").count() as u8);
            let rules =
                parse::<Vec<Rule>>(item.rules).into_iter().map(|rule| Rule { tier, ..rule });
            by_module.entry(below_crate(item.module).replace("r#", "")).or_default().extend(rules);
        }
        Self(by_module)
    }

    /// Gives a test the markers of the modules around it.
    fn apply(&self, mut test: Test) -> Test {
        let name = test.name.replace("r#", "");
        let ends = [0].into_iter().chain(name.match_indices("::").map(|(at, _)| at));
        test.rules.splice(..0, ends.filter_map(|end| self.0.get(&name[..end])).flatten().cloned());
        test
    }
}

fn describe_registered(item: &TestItem) -> Test {
    let mut test: Test = parse(item.declared);
    let module = item.module.replace("r#", "");
    let mut path: Vec<&str> = module.split("::").skip(1).collect();
    if let Some(function) = &mut test.function {
        let depth = path.iter().rposition(|segment| segment == function).map_or(0, |at| at + 1);
        *function = path[..depth].join("::");
    }
    path.push(&test.name);
    test.name = path.join("::");
    test
}

fn describe_plain(plain: PlainTest) -> Test {
    Test {
        place: Some(Place { file: plain.file.replace('\\', "/").into(), line: plain.line as u32 }),
        ignored: plain.ignored.map(str::to_owned),
        expected_panic: plain.should_panic.filter(|text| !text.is_empty()).map(str::to_owned),
        ..Test::named(plain.name)
    }
}

/// Says outright that a `#[gpu_test]` takes a device, since the plain tests beside it take none.
fn take_one_device_by_default(test: &mut Test) {
    let has_count = test.rules.iter().any(|rule| matches!(rule.marker, Marker::Gpus(_)));
    if let Some(place) = test.place.clone().filter(|_| !has_count) {
        let marker = Marker::Gpus(GpuCount::exactly(1));
        test.rules.push(Rule { marker, when: None, place, tier: Tier::Function });
    }
}

/// The manifest of this binary. It has the tests of [`TESTS`] in their order, and then the plain ones.
pub(crate) fn manifest(binary: BinaryId) -> Manifest {
    let modules = ModuleRules::read();
    let mut tests =
        Vec::from_iter(TESTS.iter().map(|item| modules.apply(describe_registered(&item()))));
    if let Some(plain) = PLAIN_TESTS.get() {
        tests.iter_mut().for_each(take_one_device_by_default);
        // rustc also lists the stand-in that each `#[gpu_test]` leaves for libtest.
        let registered = HashSet::<String>::from_iter(tests.iter().map(|test| test.name.clone()));
        let plain = plain.all().into_iter();
        let plain = plain.filter(|test| !registered.contains(&test.name.replace("r#", "")));
        tests.extend(plain.map(|test| modules.apply(describe_plain(test))));
    }
    Manifest {
        format: FormatVersion,
        binary,
        harness: if PLAIN_TESTS.get().is_some() { Harness::DropIn } else { Harness::Gpugate },
        tests,
        custom_facts: FACTS.iter().map(|item| item().fact.name.to_owned()).collect(),
        asked: ASKED.iter().map(|item| parse(item().asked)).collect(),
    }
}
