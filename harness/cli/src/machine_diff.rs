//! Tells machines apart.

use std::collections::BTreeMap;
use std::mem::discriminant;

use gpugate_capabilities::{Fact, Facts, Machine, Reading, Stack};

/// These facts tell where a card is plugged in, not what it can do, so they are not compared.
const POSITIONAL: [&str; 7] = [
    "gpu.multi_gpu_board_group_id",
    "gpu.pci_bus_id",
    "gpu.pci_device_id",
    "gpu.pci_domain_id",
    "gpu.numa_id",
    "gpu.host_numa_id",
    "gpu.egl_index",
];

/// Whether two machines agree on the state of the stack, the number of GPUs, the sanitizer, and
/// every fact that both have read.
pub fn are_alike(ours: &Machine, theirs: &Machine) -> bool {
    discriminant(&ours.stack) == discriminant(&theirs.stack)
        && ours.devices.len() == theirs.devices.len()
        && sanitizer_tool(ours) == sanitizer_tool(theirs)
        && difference(ours, theirs).is_none()
}

/// The tool of compute-sanitizer that the machine's tests ran under, if any.
pub fn sanitizer_tool(machine: &Machine) -> Option<String> {
    machine.facts.value("sanitizer.tool").map(ToString::to_string).filter(|tool| tool != "none")
}

/// A fact that both machines have read, with different results, and its reading on `ours`.
pub fn difference<'a>(ours: &'a Machine, theirs: &Machine) -> Option<(&'a Fact, &'a Reading)> {
    let among = |ours: &'a Facts, theirs: &Facts| {
        ours.iter().find(|(fact, reading)| {
            theirs.get(fact).is_some_and(|other| other.value() != reading.value())
                && !POSITIONAL.contains(&fact.spec().name)
        })
    };
    let mut devices = ours.devices.iter().zip(&theirs.devices);
    among(&ours.facts, &theirs.facts)
        .or_else(|| devices.find_map(|(a, b)| among(&a.facts, &b.facts)))
}

/// A machine's GPUs and system, in a few words.
pub fn hardware(machine: &Machine) -> String {
    let mut models = BTreeMap::<&str, usize>::new();
    machine.devices.iter().for_each(|device| *models.entry(device.name()).or_default() += 1);
    let model = |(name, count)| match count {
        1 => String::from(name),
        _ => format!("{count} x {name}"),
    };
    let gpus = match machine.stack {
        Stack::Usable => Vec::from_iter(models.into_iter().map(model)).join(" + "),
        Stack::Absent { .. } => "no GPU".to_owned(),
        Stack::Broken { .. } => "broken GPU stack".to_owned(),
        Stack::Unprobed => "host only".to_owned(),
    };
    let os = machine.facts.value("os").map(|os| format!(", {os}"));
    let tool = sanitizer_tool(machine).map(|tool| format!(" under {tool}"));
    [Some(gpus), os, tool].into_iter().flatten().collect()
}
