//! What a plan assumes of a built-in machine, which describes hardware and a driver and says
//! nothing of what is installed there.

use std::collections::BTreeSet;

use gpugate_capabilities::catalogue::Source;
use gpugate_capabilities::{Fact, Facts, Machine, Reading, Value};

/// The built-in machine that was captured with a whole toolkit.
const EQUIPPED: &str = "h100";

/// Gives `machine` those of the `needed` libraries, tools and headers of which it says nothing,
/// and the `build` of the tests at hand. Returns what it was given.
pub fn equip(machine: &mut Machine, needed: &BTreeSet<Fact>, build: &Reading) -> Facts {
    let equipped = Machine::builtin(EQUIPPED).expect("it is built in").facts;
    let version = |fact: &Fact| {
        equipped.get(fact).filter(|it| matches!(it.value(), Some(Value::Version(_)))).cloned()
    };
    let mut assumed = Facts::default();
    for fact in needed.iter().filter(|fact| machine.facts.get(fact).is_none()) {
        let reading = match fact.spec().source {
            // A library that the capture lacks has the version of its CUDA release.
            Source::Library(_) => version(fact).or_else(|| version(&Fact::known("lib.cudart"))),
            Source::Tool | Source::Header => Some(true.into()),
            Source::CargoProfile => Some(build.clone()).filter(|it| it.value().is_some()),
            _ => None,
        };
        reading.into_iter().for_each(|reading| assumed.set(fact.clone(), reading));
    }
    machine.facts.merge(&assumed);
    assumed
}
