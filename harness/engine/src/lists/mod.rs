//! Reads skiplists.

mod cache;
mod document;
mod entry;
mod index;
mod read;

pub use read::{for_binary, load, parse, parse_sound, read_all};
