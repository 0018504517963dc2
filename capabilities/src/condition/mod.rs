//! The condition language.

mod argument;
mod decide;
mod lex;
mod literal;
mod names;
mod parse;
mod syntax;

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

pub use decide::{Evidence, Scope, Truth};
pub use names::{Names, NamesError};
pub(crate) use parse::parse_fact;
use syntax::Expr;
pub(crate) use syntax::quoted;

use crate::{Diagnostic, Fact, Reading};

/// The longest condition, in bytes.
pub const MAX_LENGTH: usize = 4096;
/// The deepest nesting of parentheses and `!`, or of named conditions.
pub const MAX_DEPTH: usize = 32;

/// A type-checked statement about a machine and one of its devices. Cheap to clone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Condition(Arc<Expr>);

impl Condition {
    /// The condition that `fact` reads as `reading`, if the language can say so.
    pub fn observed(fact: &Fact, reading: &Reading) -> Option<Self> {
        Expr::observed(fact, reading.value()?).to_string().parse().ok()
    }

    /// Its text with the operands of `&&`, `||` and `in` sorted, for telling that two are alike.
    pub fn canonical(&self) -> String {
        self.0.sorted().to_string()
    }

    /// The facts that it names itself, named conditions among them.
    pub fn mentions(&self) -> Vec<&Fact> {
        self.0.facts()
    }

    /// The facts that deciding it may need, with named conditions looked through.
    pub fn facts(&self, names: &Names) -> BTreeSet<Fact> {
        let look_through = |fact: &Fact| match names.definition(fact) {
            Some(named) => named.facts(names),
            None => BTreeSet::from([fact.clone()]),
        };
        self.mentions().into_iter().flat_map(look_through).collect()
    }

    /// Whether it holds.
    pub fn decide(&self, scope: Scope<'_>) -> Truth {
        scope.decide(&self.0)
    }

    /// The clause and the readings that settle it, or that leave it undecided.
    pub fn explain(&self, scope: Scope<'_>) -> Evidence {
        scope.explain(&self.0)
    }
}

impl FromStr for Condition {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        parse::parse(text).map(|expr| Self(Arc::new(expr)))
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

crate::serde_as_text!(Condition);
