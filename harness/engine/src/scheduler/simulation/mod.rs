//! Drives the scheduler and the queue of leases through thousands of seeded schedules, in which
//! tests stall or take much memory, workers die or stick in the driver, devices are lost, and runs
//! are suspended or killed.

mod machine;
mod run;
mod world;

use machine::Flaw;
use world::simulate;

#[test]
fn every_schedule_is_safe_and_fair() {
    for seed in 0..2_000 {
        if let Err(violation) = simulate(seed, None) {
            panic!("seed {seed}: {violation}");
        }
    }
}

fn first_violation(flaw: Flaw) -> String {
    (0..2_000).find_map(|seed| simulate(seed, Some(flaw)).err()).expect("the flaw is found")
}

#[test]
fn it_finds_a_suspended_run_that_blocks_the_queue() {
    assert!(first_violation(Flaw::SuspendedClaimsBlock).contains("starved"));
}

#[test]
fn it_finds_a_lease_that_ends_before_its_stuck_worker() {
    let violation = first_violation(Flaw::LeaseEndsAfterTenSeconds);
    assert!(
        ["exclusive", "slots", "memory"].iter().any(|it| violation.contains(it)),
        "{violation}"
    );
}

#[test]
fn it_finds_idle_workers_that_leave_a_large_test_no_room() {
    assert!(first_violation(Flaw::IdleWorkersMakeNoRoom).contains("out of memory"));
}
