//! Reads skiplists.

mod cache;
mod document;
mod entry;
mod folder;
mod index;
mod read;

pub use folder::read_all;
pub use read::{for_binary, load, parse, parse_sound};
