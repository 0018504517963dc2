//! A condition that has been parsed and type-checked.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use super::parse;
use super::syntax::Expr;
use crate::{Diagnostic, Fact, Reading};

/// A type-checked statement about a machine and one of its devices. Cheap to clone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Condition(pub(super) Arc<Expr>);

impl Condition {
    /// The condition "`fact` has this reading", if the language can express it.
    pub fn observed(fact: &Fact, reading: &Reading) -> Option<Self> {
        Expr::observed(fact, reading.value()?).to_string().parse().ok()
    }

    /// Its text with the operands of `&&`, `||` and `in` sorted, so that their order does not
    /// affect a comparison.
    pub fn canonical(&self) -> String {
        self.0.sorted().to_string()
    }

    /// The facts in its text. A named condition counts as one fact, and is not expanded.
    pub fn mentions(&self) -> Vec<&Fact> {
        self.0.facts()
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
