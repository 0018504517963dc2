//! The rules of gpugate. Markers, skiplists and a machine give a [`Plan`]; a plan and an
//! [`Outcome`] give a [`Verdict`]; both end up in a [`Record`].
//!
//! This crate is pure: it loads no driver, starts no process and opens no file.

mod bug;
mod idle;
mod lane;
mod marker;
pub mod notation;
mod pattern_index;
mod plan;
mod record;
mod sanitizer;
mod skiplist;
mod test;
mod verdict;
mod worker;

pub use bug::{Bug, BugError, Tracker};
pub use lane::{Lane, LaneFormat, LaneSuite, TestSet};
pub use marker::{ExpectedFailure, Failure, GpuCount, Marker, Place, Rule, Tier};
pub use pattern_index::PatternIndex;
pub use plan::{FlakyRule, Guards, Placement, Plan, Planner, Reason, RunPlan, Step, XfailRule};
pub use record::{
    Activity, Measurements, PlanRecord, Planned, ProblemKind, ProblemRecord, Record, RecordFormat,
    ResultRecord, SealRecord, Shard, StartRecord, Stress, SuiteRecord,
};
pub use sanitizer::SanitizerTool;
pub use skiplist::{Entry, EntrySpans, Pattern, PatternMatch, Skiplist, Table};
pub use test::{BinaryId, Harness, Manifest, Test};
pub use verdict::{Attempt, Diagnosis, Judgement, Outcome, Verdict, judge};
pub use worker::{FreshReason, Leftover, Timestamp, WorkerEnd, WorkerRecord};
