//! `gpugate probe --deep`: tries each device out.

use std::time::Duration;

use anyhow::Result;
use gpugate_capabilities::probe::{FailedTrial, Probe, Problem};
use gpugate_engine::prober;

use crate::exit::Exit;
use crate::output;

pub fn run(probe: &Probe, limit: Duration) -> Result<Exit> {
    let trials = prober(limit).try_devices(&probe.ids);
    let describe = |(index, trial): (usize, &Option<FailedTrial>)| {
        let label = probe.machine.device_label(index);
        match trial {
            None => format!("{label} works: it made a context and ran a small kernel\n"),
            Some(FailedTrial { problem: Problem { cause, fix }, is_sick }) => {
                let state = if *is_sick { "is sick" } else { "could not be tried" };
                format!("{label} {state}: {cause}\n  Fix: {fix}\n")
            }
        }
    };
    let lines: String = trials.iter().enumerate().map(describe).collect();
    output::print(&format!(
        "\n{}",
        if lines.is_empty() { "There is no device to try\n" } else { &lines }
    ))?;
    Ok(if trials.iter().all(Option::is_none) { Exit::Fine } else { Exit::BrokenOrUndecided })
}
