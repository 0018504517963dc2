//! What the commands that show a machine have in common.

use std::time::Duration;

use gpugate_capabilities::probe::{Probe, Prober};
use gpugate_capabilities::{Fact, Machine, Reading, Stack, catalogue};
use gpugate_engine::prober;

use crate::exit::Exit;

/// Reads every fact that takes no argument.
pub fn whole_catalogue(timeout: Duration) -> Probe {
    whole_catalogue_by(&prober(timeout))
}

/// The same, as this prober sees the machine.
pub fn whole_catalogue_by(prober: &Prober) -> Probe {
    let mut probe = prober.run();
    prober.read_facts(&mut probe, &Vec::from_iter(catalogue::all().filter_map(Fact::of)));
    probe
}

/// A broken stack outranks any other answer.
pub fn unless_broken(machine: &Machine, exit: Exit) -> Exit {
    if machine.stack.is_broken() { Exit::BrokenOrUndecided } else { exit }
}

/// The line that ends other output when the stack is broken.
pub fn broken_notice(machine: &Machine) -> String {
    match &machine.stack {
        stack @ Stack::Broken { .. } => format!("The GPU stack is {stack}\n"),
        _ => String::new(),
    }
}

/// A reading, short enough for a table.
pub fn cell(reading: &Reading) -> String {
    match reading {
        Reading::Value(value) => value.to_string(),
        Reading::NotApplicable(_) => "n/a".to_owned(),
        Reading::Unreadable(_) => "unreadable".to_owned(),
    }
}
