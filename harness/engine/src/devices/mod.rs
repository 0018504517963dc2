//! What a run finds out about its devices as it goes: which are sick, and which are full.

pub(crate) mod health;
pub(crate) mod strangers;
