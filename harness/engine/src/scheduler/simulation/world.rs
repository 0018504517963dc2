//! One schedule: a few runs on one machine, and what befalls them.

use super::machine::{Flaw, Machine};
use super::run::Run;

/// Far longer than any of these runs needs, stuck workers included.
const STARVED_AFTER: u32 = 3_000;

pub fn simulate(seed: u64, flaw: Option<Flaw>) -> Result<(), String> {
    let mut machine = Machine::new(seed, flaw);
    let mut runs: [Run; 3] = Default::default();
    for run in &mut runs {
        (run.clients, run.tests_left) = (machine.rng.usize(1..=3), machine.rng.u32(1..=12));
    }
    // A rival that never runs out of tests must not keep the others waiting for ever.
    let is_endless = machine.one_in(3);
    let is_forgotten = |run: &Run| run.suspended_until == u32::MAX;
    loop {
        if runs[1..].iter().all(|run| run.is_done() || is_forgotten(run)) {
            break;
        }
        if machine.step > STARVED_AFTER {
            return Err("a test has starved".to_owned());
        }
        runs[0].tests_left += u32::from(is_endless && runs[0].tests_left == 0);
        let run = &mut runs[machine.rng.usize(..3)];
        match machine.rng.u32(..60) {
            _ if is_forgotten(run) || machine.is_calm() => {}
            0 => run.kill(&mut machine),
            1 => run.suspended_until = machine.step + machine.rng.u32(..40),
            // A run that holds no lease may stay suspended for good, and must block no one.
            2..6 if run.only_queues() => run.suspended_until = u32::MAX,
            _ => {}
        }
        for run in &mut runs {
            run.step(&mut machine)?;
        }
        machine.advance();
    }
    Ok(())
}
