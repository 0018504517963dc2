//! `gpugate probe --diff`.

use std::mem::discriminant;
use std::time::Duration;

use anyhow::Result;
use gpugate_capabilities::catalogue::Group;
use gpugate_capabilities::{Fact, Facts, Machine, Reading, Stack};
use gpugate_engine::prober;
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::common::{broken_notice, cell, unless_broken};
use crate::exit::Exit;
use crate::output;

#[derive(Serialize)]
struct Difference {
    fact: String,
    device: Option<usize>,
    saved: Json,
    here: Json,
    /// The two sides as the table shows them.
    #[serde(skip)]
    shown: [String; 2],
}

pub fn run(saved: &Machine, json: bool, timeout: Duration) -> Result<Exit> {
    let mut probe = prober(timeout).run();
    let facts: Vec<Fact> = saved.facts.iter().map(|(fact, _)| fact.clone()).collect();
    prober(timeout).read_facts(&mut probe, &facts);
    let here = &probe.machine;

    let differences = differences(saved, here);
    if json {
        output::json(&differences)?;
    } else {
        output::print(&(render(&differences) + &broken_notice(here)))?;
    }
    Ok(unless_broken(here, if differences.is_empty() { Exit::Fine } else { Exit::DoesNotHold }))
}

fn differences(saved: &Machine, here: &Machine) -> Vec<Difference> {
    let mut all = Vec::new();
    if saved.stack != Stack::Unprobed && discriminant(&saved.stack) != discriminant(&here.stack) {
        let (saved, here) = (&saved.stack, &here.stack);
        all.push(Difference {
            fact: "stack".to_owned(),
            device: None,
            saved: json!(saved),
            here: json!(here),
            shown: [
                json!(saved)["state"].as_str().unwrap_or_default().to_owned(),
                here.to_string(),
            ],
        });
    }
    all.extend(changed(&saved.facts, here, None));
    for (index, (then, now)) in saved.devices.iter().zip(&here.devices).enumerate() {
        all.extend(changed(&then.facts, here, Some(index)));
        if then.peers.is_some() && then.peers != now.peers {
            let (saved, here) = (json!(then.peers), json!(now.peers));
            let shown = [saved.to_string(), here.to_string()];
            all.push(Difference {
                fact: "peers".to_owned(),
                device: Some(index),
                saved,
                here,
                shown,
            });
        }
    }
    all
}

/// Custom facts and `build` are left out, since only a test binary has them. So is a change of
/// wording in the reason why a fact has no value.
fn changed(
    saved: &Facts,
    here: &Machine,
    device: Option<usize>,
) -> impl Iterator<Item = Difference> {
    let comparable = saved
        .iter()
        .filter(|(fact, _)| !matches!(fact.spec().group, Group::Custom | Group::Binary));
    comparable.filter_map(move |(fact, then)| {
        let now = &*here.reading(fact, device);
        if then.value() == now.value() && discriminant(then) == discriminant(now) {
            return None;
        }
        let shown = match (then, now) {
            // Sizes are shown rounded, which can hide the difference.
            (Reading::Value(a), Reading::Value(b)) if a.to_string() == b.to_string() => {
                [then.to_json().to_string(), now.to_json().to_string()]
            }
            (_, Reading::Value(_)) => [cell(then), cell(now)],
            _ => [cell(then), now.to_string()],
        };
        let (saved, here) = (then.to_json(), now.to_json());
        Some(Difference { fact: fact.to_string(), device, saved, here, shown })
    })
}

fn render(differences: &[Difference]) -> String {
    if differences.is_empty() {
        return "Nothing differs from the saved machine.\n".to_owned();
    }
    let row = |Difference { fact, device, shown: [saved, here], .. }: &Difference| {
        let device = device.map(|index| index.to_string()).unwrap_or_default();
        vec![fact.clone(), device, saved.clone(), here.clone()]
    };
    output::table(&["Fact", "GPU", "Saved", "Here"], differences.iter().map(row))
}
