//! Reads failures' messages, for the summary and for `skiplist update`.

mod clues;
mod message;
mod missing;
mod signature;

pub use clues::clues;
pub use message::{driver_error, headline};
pub use missing::missing_requirement;
pub use signature::{Signatures, is_telling, tells_its_cause};
