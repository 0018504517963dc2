//! `gpugate facts`: the catalogue, with each fact's value on this machine.

use anyhow::Result;
use gpugate_capabilities::catalogue::{self, Group, Type};
use gpugate_capabilities::{Condition, Fact, Machine, Names, Reading, Scope, Truth};
use gpugate_engine::prober;
use serde_json::json;

use crate::exit::Exit;
use crate::output;
use crate::probe::{broken_notice, cell, unless_broken, whole_catalogue};
use crate::project::Project;

/// List the facts that conditions can name, with their values here
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  gpugate facts | grep managed")]
pub struct Args {
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
}

struct FactRow {
    name: String,
    group: Group,
    ty: Type,
    meaning: String,
    /// One for the host, one for each device, or none for a fact that takes an argument or belongs
    /// to a test binary.
    readings: Vec<Reading>,
}

pub fn run(args: Args, project: &Project) -> Result<Exit> {
    let timeout = project.settings.probe_timeout;
    let names = &project.workspace.config.conditions;
    let mut probe = whole_catalogue(timeout);
    let named: Vec<Fact> = names.iter().flat_map(|(_, condition)| condition.facts(names)).collect();
    prober(timeout).read_facts(&mut probe, &named);
    let machine = &probe.machine;

    let mut rows: Vec<FactRow> = declared(machine).collect();
    rows.extend(names.iter().map(|(name, condition)| named_row(name, condition, machine, names)));
    rows.sort_by_key(|entry| entry.group);
    if args.json {
        output::json(&Vec::from_iter(rows.iter().map(FactRow::to_json)))?;
    } else {
        let table = |group: &[FactRow]| {
            let title = group[0].group.to_string();
            output::table(&[&title, "Type", "Here", "Meaning"], group.iter().map(FactRow::to_row))
        };
        let tables: Vec<_> = rows.chunk_by(|a, b| a.group == b.group).map(table).collect();
        output::print(&(tables.join("\n") + &broken_notice(machine)))?;
    }
    Ok(unless_broken(machine, Exit::Fine))
}

fn declared(machine: &Machine) -> impl Iterator<Item = FactRow> {
    catalogue::all().map(|spec| {
        let of_machine = Fact::of(spec).filter(|_| spec.group != Group::Binary);
        let readings = of_machine.map_or_else(Vec::new, |fact| {
            let count = if spec.group.is_per_device() { usize::MAX } else { 1 };
            let devices = machine.viewpoints().take(count);
            devices.map(|device| machine.reading(&fact, device).into_owned()).collect()
        });
        let meaning = spec.meaning.to_owned();
        FactRow { name: spec.usage(), group: spec.group, ty: spec.ty, meaning, readings }
    })
}

fn named_row(name: &str, condition: &Condition, machine: &Machine, names: &Names) -> FactRow {
    let reading = |device| {
        let scope = Scope { machine, device, names };
        match condition.decide(scope) {
            Truth::Undecided => Reading::Unreadable(condition.explain(scope).readings()),
            truth => (truth == Truth::True).into(),
        }
    };
    FactRow {
        name: Fact::custom(name).to_string(),
        group: Group::Custom,
        ty: Type::Bool,
        meaning: condition.to_string(),
        readings: machine.viewpoints().map(reading).collect(),
    }
}

impl FactRow {
    fn to_json(&self) -> serde_json::Value {
        json!({
            "name": self.name,
            "group": self.group.to_string(),
            "type": self.ty.to_string(),
            "meaning": self.meaning,
            "values": Vec::from_iter(self.readings.iter().map(Reading::to_json)),
        })
    }

    /// Devices that all agree share one value. A list of words goes last, where its length is harmless.
    fn to_row(&self) -> Vec<String> {
        let mut values: Vec<String> = self.readings.iter().map(cell).collect();
        if values.iter().all(|value| *value == values[0]) {
            values.truncate(1);
        }
        let (ty, meaning) = match self.ty {
            Type::Word(_) => ("word".to_owned(), format!("{} ({})", self.meaning, self.ty)),
            ty => (ty.to_string(), self.meaning.clone()),
        };
        vec![self.name.clone(), ty, values.join(" | "), meaning]
    }
}
