//! Puts every `#[test]` of a crate on [gpugate]'s runner, with no change to any test:
//!
//! ```toml
//! [dev-dependencies]
//! test = { package = "gpugate-libtest", version = "0.1" }
//! ```
//!
//! A dependency named `test` takes the place of the standard library's, so rustc hands this crate
//! every test that it has collected, whichever macro wrote it.
//!
//! **rustc's side of this is not a stable interface.** This crate offers both of its known shapes.
//! If a compiler expects another, the tests do not compile; none is ever lost. Remove the line then,
//! and `gpugate run` still gates the tests, each in a process of its own.
//!
//! Miri cannot start the processes that gpugate's runner needs, so there this crate is Rust's own.
#![cfg_attr(miri, feature(test))]

#[cfg(not(miri))]
mod interface;
#[cfg(not(miri))]
pub use interface::*;

#[cfg(miri)]
extern crate test as libtest;
#[cfg(miri)]
pub use libtest::*;
