//! The syntax tree of a condition, and how it is printed.

use std::cmp::Ordering;
use std::fmt;

use crate::catalogue::Type;
use crate::fact::quoted;
use crate::{Fact, Value, Wildcard};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Expr {
    Any(Vec<Expr>),
    All(Vec<Expr>),
    Not(Box<Expr>),
    Constant(bool),
    Holds(Fact),
    Compare(Fact, Operator, Operand),
    In(Fact, Vec<Literal>),
    Like(Fact, Wildcard),
    /// `env('NAME') != 'text'`. The other comparisons of a variable are facts, and so are `Holds`.
    Differs {
        variable: Fact,
        text: String,
        /// The fact that this denies: `env('NAME') == 'text'`.
        equality: Fact,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Operand {
    Literal(Literal),
    Fact(Fact),
}

/// A value with its spelling, so that messages quote what the user wrote.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Literal {
    pub value: Value,
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Operator {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Operator {
    pub const ALL: [Self; 6] =
        [Self::Equal, Self::NotEqual, Self::Less, Self::AtMost, Self::Greater, Self::AtLeast];

    pub fn symbol(self) -> &'static str {
        match self {
            Self::Equal => "==",
            Self::NotEqual => "!=",
            Self::Less => "<",
            Self::AtMost => "<=",
            Self::Greater => ">",
            Self::AtLeast => ">=",
        }
    }

    pub fn needs_order(self) -> bool {
        !matches!(self, Self::Equal | Self::NotEqual)
    }

    pub fn accepts(self, order: Ordering) -> bool {
        match self {
            Self::Equal => order.is_eq(),
            Self::NotEqual => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::AtMost => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::AtLeast => order.is_ge(),
        }
    }
}

impl Expr {
    pub fn observed(fact: &Fact, value: &Value) -> Self {
        let text = match (value, fact.spec().ty) {
            (Value::Bool(true), _) => return Self::Holds(fact.clone()),
            (Value::Bool(false), _) => return Self::Not(Box::new(Self::Holds(fact.clone()))),
            (Value::Text(word), Type::Word(words)) if words.contains(&&**word) => word.clone(),
            (Value::Text(text), _) => quoted(text),
            (Value::Size(size), _) => format!("{}B", size.0),
            (other, _) => other.to_string(),
        };
        let literal = Literal { value: value.clone(), text };
        Self::Compare(fact.clone(), Operator::Equal, Operand::Literal(literal))
    }

    pub fn facts(&self) -> Vec<&Fact> {
        match self {
            Self::Any(parts) | Self::All(parts) => parts.iter().flat_map(Self::facts).collect(),
            Self::Not(inner) => inner.facts(),
            Self::Constant(_) => Vec::new(),
            Self::Compare(left, _, Operand::Fact(right)) => vec![left, right],
            Self::Holds(fact) | Self::Compare(fact, ..) => vec![fact],
            Self::In(fact, _) | Self::Like(fact, _) => vec![fact],
            Self::Differs { equality, .. } => vec![equality],
        }
    }

    pub fn sorted(&self) -> Self {
        let mut sorted = self.clone();
        match &mut sorted {
            Self::Any(parts) | Self::All(parts) => {
                *parts = parts.iter().map(Self::sorted).collect();
                parts.sort_by_cached_key(Self::to_string);
            }
            Self::Not(inner) => **inner = inner.sorted(),
            Self::In(_, literals) => literals.sort_by(|a, b| a.text.cmp(&b.text)),
            _ => {}
        }
        sorted
    }

    pub fn is_comparison(&self) -> bool {
        match self {
            Self::Compare(..) | Self::In(..) | Self::Like(..) | Self::Differs { .. } => true,
            Self::Holds(fact) => fact.comparison().is_some(),
            Self::Any(_) | Self::All(_) | Self::Not(_) | Self::Constant(_) => false,
        }
    }

    fn precedence(&self) -> u8 {
        match self {
            Self::Any(_) => 0,
            Self::All(_) => 1,
            _ if self.is_comparison() => 2,
            _ => 3,
        }
    }

    /// Writes the expression, in parentheses if its precedence is below `needed`.
    fn write_inside(&self, needed: u8, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.precedence() < needed { write!(f, "({self})") } else { write!(f, "{self}") }
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any(parts) | Self::All(parts) => {
                let separator = if matches!(self, Self::Any(_)) { " || " } else { " && " };
                parts.iter().enumerate().try_for_each(|(index, part)| {
                    f.write_str(if index == 0 { "" } else { separator })?;
                    part.write_inside(self.precedence() + 1, f)
                })
            }
            Self::Not(inner) => {
                f.write_str("!")?;
                inner.write_inside(self.precedence(), f)
            }
            Self::Constant(flag) => write!(f, "{flag}"),
            Self::Holds(fact) => write!(f, "{fact}"),
            Self::Compare(fact, operator, Operand::Literal(literal)) => {
                write!(f, "{fact} {} {}", operator.symbol(), literal.text)
            }
            Self::Compare(fact, operator, Operand::Fact(other)) => {
                write!(f, "{fact} {} {other}", operator.symbol())
            }
            Self::In(fact, literals) => {
                let texts: Vec<&str> = literals.iter().map(|literal| &*literal.text).collect();
                write!(f, "{fact} in [{}]", texts.join(", "))
            }
            Self::Like(fact, pattern) => write!(f, "{fact} ~ {}", quoted(&pattern.to_string())),
            Self::Differs { variable, text, .. } => write!(f, "{variable} != {}", quoted(text)),
        }
    }
}
