//! Reads the facts that `#[gpugate::fact]` functions define.

use std::collections::BTreeSet;
use std::time::Duration;

use gpugate_capabilities::{Fact, Machine, Reading, Stack};
use gpugate_engine::{Result, RunFolder};
use gpugate_rules::{Outcome, Placement, RunPlan, judge};

use super::Header;
use super::shared_probe::share;
use crate::body::Subject;
use crate::conduct::{Order, Venue};
use crate::console::Terminal;
use crate::registry::FACTS;

/// Adds to `machine` those of the `needed` facts that this binary defines.
pub(super) fn read(
    machine: &mut Machine,
    needed: &BTreeSet<Fact>,
    (header, venue): (&Header, &dyn Venue),
    folder: Option<&RunFolder>,
    limit: Duration,
) -> Result<()> {
    for (index, item) in FACTS.iter().map(|item| item()).enumerate() {
        let fact = Fact::custom(item.name);
        if !needed.contains(&fact) {
            continue;
        }
        // Binaries that share the function's source share its answer.
        let ask = |device: Option<usize>| {
            let ask = || ask(header, venue, (index, item.name), device, limit);
            let answer =
                share(folder, (item.name, item.place, device), |known| known.unwrap_or_else(ask));
            answer.map(|answer| answer.map_or_else(Reading::Unreadable, Reading::from))
        };
        if !item.per_device {
            machine.facts.set(fact, ask(None)?);
        } else if let Stack::Absent { reason } = &machine.stack {
            machine.facts.set(fact, Reading::NotApplicable(reason.clone()));
        } else {
            for (index, device) in machine.devices.iter_mut().enumerate() {
                device.facts.set(fact.clone(), ask(Some(index))?);
            }
        }
    }
    Ok(())
}

fn ask(
    header: &Header,
    venue: &dyn Venue,
    (index, name): (usize, &str),
    device: Option<usize>,
    limit: Duration,
) -> Result<bool, String> {
    let placements = [Placement { devices: device.into_iter().collect(), ..Placement::default() }];
    let run = &RunPlan { timeout: Some(limit), ..RunPlan::default() };
    let subject = Subject::Fact(index);
    let order = Order {
        header,
        subject,
        name,
        run,
        placements: &placements,
        fresh: true,
        is_repeat: false,
    };
    // One stray line on standard output would end nextest's listing.
    let mut console = Terminal { captured: Some(Vec::new()), owner: None };
    let judgement = judge(run, &placements[0], &venue.execute(&order, &mut console).attempt);
    match judgement.outcome {
        Outcome::Passed => Ok(true),
        Outcome::Skipped(_) => Ok(false),
        _ => Err(judgement.message().lines().next().unwrap_or_default().to_owned()),
    }
}
