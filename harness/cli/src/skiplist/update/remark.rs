//! Tells the user about red results that get no entry, or a doubtful one.

use std::fmt;

/// The variants before `UnexpectedPass` mean that a failure is left without an entry.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Remark {
    NoBug,
    /// No `when` was found. The text names the machines on each side.
    NoCondition(String),
    WhenHoldsWherePassed(String),
    NoSignature,
    MachineFailure,
    Interrupted,
    NotRun(String),
    Unprobed,
    AlwaysFails,
    UnexpectedPass,
    OutsideWhen,
    Unconfirmed,
    AlreadyListed,
}

impl Remark {
    /// Whether a failure that the user asked about is left without an entry.
    pub fn stays_red(&self) -> bool {
        *self < Self::UnexpectedPass
    }
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoBug => {
                f.write_str("a failure needs a bug: file one, and give it with --bug ID")
            }
            Self::NoCondition(machines) => {
                write!(
                    f,
                    "no plain fact sets the failing machines apart, so give --when COND: {machines}"
                )
            }
            Self::WhenHoldsWherePassed(site) => {
                write!(f, "left out, as --when also holds on {site}, where there was a pass")
            }
            Self::NoSignature => f.write_str(
                "nothing in the message tells this failure from another, so an entry would hide \
                 the next one. Give the assertion a message, or choose the text with --matching TEXT",
            ),
            Self::MachineFailure => f.write_str(
                "the machine failed, and no entry can excuse that. `gpugate report` says how",
            ),
            Self::Interrupted => f.write_str(
                "stopped from outside, which no entry can excuse. For a hang, add a `timeout` \
                 below nextest's and run again",
            ),
            Self::NotRun(why) => {
                write!(f, "the body did not fail, so no entry can excuse this: {why}")
            }
            Self::Unprobed => f.write_str(
                "the run did not probe the GPU stack, which may have been broken. Make the \
                 records with `gpugate run`",
            ),
            Self::AlwaysFails => f.write_str(
                "known to be flaky, but never passed. Raise `attempts`, or make the entry an xfail",
            ),
            Self::UnexpectedPass => {
                f.write_str("passed unexpectedly. Run `gpugate skiplist prune`")
            }
            Self::OutsideWhen => f.write_str("also failed where --when does not hold"),
            Self::Unconfirmed => {
                f.write_str("the records lack a fact of --when, so it is taken on trust")
            }
            Self::AlreadyListed => {
                f.write_str("the lists already account for this. Run the tests again")
            }
        }
    }
}
