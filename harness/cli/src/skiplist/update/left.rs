//! What is said of the red results that get no entry.

use std::fmt;

/// Why a red result gets no entry, or what to know of the one that it gets. Those that
/// leave a failure unexcused come first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Left {
    NoBug,
    /// With the machines that no plain fact tells apart.
    NoCondition(String),
    WhenHoldsWherePassed(String),
    NeverEnded,
    NotRun(String),
    Unprobed,
    AlwaysFails,
    UnexpectedPass,
    OutsideWhen,
    Unconfirmed,
    Excused,
}

impl Left {
    /// Whether a failure that was asked about is still unexcused.
    pub fn stays_red(&self) -> bool {
        *self < Self::UnexpectedPass
    }
}

impl fmt::Display for Left {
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
            Self::NeverEnded => f.write_str(
                "stopped from outside, which nothing excuses. For a hang, add a `timeout` below \
                 nextest's and run again",
            ),
            Self::NotRun(why) => {
                write!(f, "failed by no fault of the body, which nothing excuses: {why}")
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
            Self::Excused => f.write_str("the lists already account for this. Run the tests again"),
        }
    }
}
