//! What plain `gpugate probe` shows.

use std::collections::BTreeMap;

use gpugate_capabilities::catalogue::{Group, Type};
use gpugate_capabilities::driver::MASK;
use gpugate_capabilities::probe::Probe;
use gpugate_capabilities::{Fact, Facts, Machine, Reading, Stack, Value};

use super::common::cell;
use super::devices;
use crate::output;

pub fn render(probe: &Probe) -> String {
    let sections = [summary(probe), devices::render(probe), libraries(probe), problems(probe)];
    sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n")
}

fn summary(probe: &Probe) -> String {
    let machine = &probe.machine;
    let fact = |name| cell(&machine.reading(&Fact::known(name), None));
    let traits = machine.facts.iter().filter(|(fact, reading)| {
        fact.spec().group == Group::Host && **reading == Reading::from(true)
    });
    let traits: String = traits.map(|(fact, _)| format!(", {fact}")).collect();
    let stack = match &machine.stack {
        Stack::Broken { .. } => "broken, so GPU tests fail".to_owned(),
        Stack::Absent { reason } => format!("absent, so GPU tests skip: {reason}"),
        stack => stack.to_string(),
    };
    let mut lines = vec![
        ("Host", format!("{} {}{traits}", fact("os"), fact("arch"))),
        ("Stack", stack),
        ("Driver", format!("{}, CUDA {}", fact("driver.version"), fact("driver.cuda"))),
    ];
    lines.extend(std::env::var_os(MASK).map(|mask| ("Mask", format!("{MASK}={mask:?}"))));
    for (index, device) in machine.devices.iter().enumerate() {
        if machine.devices.len() > 1 {
            let peers = device.peers.as_ref().map_or("unreadable".into(), |p| format!("{p:?}"));
            lines.push(("Peers", format!("CUDA {index} reaches {peers}")));
        }
    }
    for (index, device) in machine.devices.iter().enumerate() {
        if let Some(Reading::NotApplicable(why)) = device.facts.get(&Fact::known("gpu.egl_index")) {
            lines.push(("EGL", format!("no match for CUDA {index}: {why}")));
        }
    }
    lines.iter().map(|(title, text)| format!("{title:8}{text}\n")).collect()
}

fn libraries(probe: &Probe) -> String {
    let drivers = probe.libraries.iter().map(|(name, path)| vec![name.clone(), path.clone()]);
    let toolkit = probe.machine.facts.iter().filter(|(fact, _)| fact.spec().ty == Type::Library);
    let toolkit = toolkit.filter_map(|(fact, reading)| {
        let found = match reading.value()? {
            Value::Version(version) => format!("version {version}"),
            loads => loads.as_bool()?.then(|| "version unknown".to_owned())?,
        };
        Some(vec![fact.to_string(), found])
    });
    let rows: Vec<_> = drivers.chain(toolkit).collect();
    if rows.is_empty() { String::new() } else { output::table(&["Library", "Loaded"], rows) }
}

fn problems(probe: &Probe) -> String {
    let stack = match &probe.machine.stack {
        Stack::Broken { cause, fix } => Some((cause, fix)),
        _ => None,
    };
    let known = stack.into_iter().chain(probe.problems.iter().map(|p| (&p.cause, &p.fix)));
    let mut text: String = known.map(|(cause, fix)| format!("- {cause}\n  Fix: {fix}\n")).collect();
    for (cause, facts) in unreadable(&probe.machine) {
        if !text.contains(cause) {
            text += &format!("- {} could not be read: {cause}\n", facts.join(", "));
        }
    }
    if text.is_empty() { text } else { format!("Problems\n{text}") }
}

/// The facts that could not be read, by cause.
fn unreadable(machine: &Machine) -> BTreeMap<&str, Vec<String>> {
    let mut causes = BTreeMap::<_, Vec<_>>::new();
    let devices = machine.devices.iter().map(|device| &device.facts);
    for (fact, reading) in devices.chain([&machine.facts]).flat_map(Facts::iter) {
        if let Reading::Unreadable(cause) = reading {
            let facts = causes.entry(cause.as_str()).or_default();
            facts.extend(Some(fact.to_string()).filter(|name| !facts.contains(name)));
        }
    }
    causes
}
