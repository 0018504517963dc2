//! The condition language.

mod argument;
mod checked;
mod decide;
mod lex;
mod literal;
mod names;
mod parse;
mod syntax;

pub use checked::Condition;
pub use decide::{Explanation, Scope, Truth};
pub use names::{Names, NamesError};
pub use parse::{MAX_DEPTH, MAX_LENGTH};
