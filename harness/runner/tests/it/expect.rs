//! Checks a whole run against a table.

use std::collections::BTreeSet;

use gpugate_rules::{Planned, Record, Verdict};
use gpugate_testkit::{Ran, Runner, Status};

/// What should come of a test.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Expect {
    /// It is skipped while listing.
    Skipped,
    /// It has an `#[ignore]`.
    Ignored,
    /// It gets this verdict.
    Gets(Verdict),
}

pub const FAILS: Expect = Expect::Gets(Verdict::Fail);
pub const XFAILS: Expect = Expect::Gets(Verdict::Xfail);

/// Asserts that the run had `count` tests, that those in `table` came out as it says, with its
/// text in their reason, that all others passed, and that the runner showed what was recorded.
#[track_caller]
pub fn check(ran: &Ran, runner: Runner, count: usize, table: &[(&str, Expect, &str)]) {
    let (statuses, results) = (ran.statuses(), ran.results());
    assert_eq!(statuses.len(), count, "{runner:?}: {ran}");
    assert!(table.iter().all(|row| statuses.contains_key(row.0)), "{runner:?}: {ran}");
    let plan = |record| if let Record::Plan(plan) = record { Some(plan) } else { None };
    let plans = Vec::from_iter(ran.records().into_iter().filter_map(plan));
    let planned = BTreeSet::from_iter(plans.iter().map(|plan| &plan.test));
    assert_eq!(planned, statuses.keys().collect(), "{runner:?}: each test needs a plan record");
    let mut is_red = false;
    for planned in plans {
        let name = planned.test.as_str();
        let (actual, reason) = match (results.get(name), planned.plan) {
            (Some(result), _) => {
                (Expect::Gets(result.judgement.verdict), result.judgement.message())
            }
            (None, Planned::Skip(reason)) => (Expect::Skipped, reason.to_string()),
            (None, Planned::Ignored(reason)) => (Expect::Ignored, reason),
            (None, _) => panic!("{runner:?}: {name} has no result: {ran}"),
        };
        let row = table.iter().find(|row| row.0 == name);
        let (expected, text) = row.map_or((Expect::Gets(Verdict::Pass), ""), |row| (row.1, row.2));
        assert_eq!(actual, expected, "{runner:?}: {name}: {reason}");
        assert!(reason.contains(text), "{runner:?}: {name}: {reason}");
        let shown = match expected {
            Expect::Gets(verdict) if verdict.is_red() => Status::Fail,
            Expect::Gets(Verdict::Skip) if runner == Runner::CargoTest => Status::Skip,
            Expect::Gets(_) => Status::Pass,
            Expect::Skipped | Expect::Ignored => Status::Skip,
        };
        assert_eq!(statuses[name], shown, "{runner:?}: {name}: {ran}");
        if shown == Status::Fail || shown == Status::Skip && runner == Runner::CargoTest {
            ran.says(text);
        }
        is_red |= shown == Status::Fail;
    }
    assert!(!ran.record_files.is_empty(), "{runner:?}: {ran}");
    assert_eq!(ran.code != Some(0), is_red, "{runner:?}: {ran}");
}
