//! `gpugate probe --check`.

use anyhow::{Result, bail};
use gpugate_capabilities::probe::Probe;
use gpugate_capabilities::{Condition, Fact, Scope, Truth};
use gpugate_engine::TextFile;
use gpugate_engine::prober;

use super::common::{broken_notice, unless_broken, whole_catalogue};
use crate::exit::Exit;
use crate::output;
use crate::project::Project;

pub fn run(text: &str, json: bool, project: &Project) -> Result<Exit> {
    let source = TextFile { name: "--check".into(), text: text.to_owned() };
    let condition: Condition = text.parse().map_err(|problem| source.error(&problem))?;
    let names = &project.workspace.config.conditions;
    let timeout = project.settings.probe_timeout;
    let facts = Vec::from_iter(condition.facts(names));
    if let Some(fact) = facts.iter().find(|fact| Fact::custom_name(fact).is_some()) {
        bail!(
            "`{fact}` is not a named condition: add it under [conditions] in .config/gpugate.toml. \
             A #[gpugate::fact] function runs only in its own test binary"
        );
    }

    let mut probe = if json { whole_catalogue(timeout) } else { Probe::host_only() };
    prober(timeout).read_facts(&mut probe, &facts);
    let machine = &probe.machine;
    let scopes = || machine.viewpoints().map(|device| Scope { machine, device, names });
    let truth = scopes().map(|scope| condition.decide(scope)).fold(Truth::False, Truth::max);
    let (answer, exit) = match truth {
        Truth::True => ("holds", Exit::Fine),
        Truth::False => ("does not hold", Exit::DoesNotHold),
        Truth::Undecided => ("is undecided", Exit::BrokenOrUndecided),
    };
    let deciding = scopes().filter(|&scope| condition.decide(scope) == truth);
    let line = |scope| format!("{answer}: {}\n", condition.explain(scope));
    let mut lines: Vec<String> = deciding.map(line).collect();
    lines.dedup();
    let verdict = lines.concat() + &broken_notice(machine);
    if json {
        output::json(machine)?;
        anstream::eprint!("{}", output::plain(&verdict));
    } else {
        output::print(&verdict)?;
    }
    Ok(unless_broken(machine, exit))
}
