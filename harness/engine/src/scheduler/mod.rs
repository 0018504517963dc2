//! Decides which test gets which worker, and when workers come and go.
//!
//! The scheduler is pure: an [`Event`] and the time go in, and [`Action`]s come out. The
//! [`pool`](crate::pool) carries them out, and a seeded simulation tests them.

mod events;
mod growth;
#[cfg(test)]
mod simulation;
mod state;

pub(crate) use events::{
    Action, Admission, Event, Fitness, Job, JobId, Needs, PoolId, Sharing, WorkerId,
};
pub(crate) use state::Scheduler;
