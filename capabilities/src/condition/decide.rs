//! Decides conditions in three-valued logic, and says why.

use std::fmt;
use std::ops::Not;

use super::syntax::{Expr, Operand, Operator};
use super::{Condition, Names};
use crate::catalogue::Type;
use crate::{Fact, Machine, Reading, Value};

/// Whether a condition holds. The variants are ordered so that `min` is "and" and `max` is "or".
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Truth {
    /// It does not.
    False,
    /// It depends on a fact that could not be read.
    Undecided,
    /// It does.
    True,
}

impl From<bool> for Truth {
    fn from(flag: bool) -> Self {
        if flag { Self::True } else { Self::False }
    }
}

impl Not for Truth {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::False => Self::True,
            Self::Undecided => Self::Undecided,
            Self::True => Self::False,
        }
    }
}

/// What a condition is decided against.
#[derive(Debug, Clone, Copy)]
pub struct Scope<'a> {
    /// The machine.
    pub machine: &'a Machine,
    /// The index of the device that `gpu.` facts are about.
    pub device: Option<usize>,
    /// The project's named conditions.
    pub names: &'a Names,
}

/// Why a condition is true, false or undecided.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Explanation {
    /// The part of the condition that decides it.
    pub clause: String,
    /// The readings that decide that part.
    pub seen: Vec<(Fact, Reading)>,
    /// The device's label, if any of those readings belongs to the device.
    pub device: Option<String>,
}

impl Condition {
    /// Whether it holds.
    pub fn decide(&self, scope: Scope<'_>) -> Truth {
        scope.decide(&self.0)
    }

    /// The clause and the readings that decide it, or that leave it undecided.
    pub fn explain(&self, scope: Scope<'_>) -> Explanation {
        scope.explain(&self.0)
    }
}

impl Scope<'_> {
    fn decide(self, expr: &Expr) -> Truth {
        let decide = |part| self.decide(part);
        match expr {
            Expr::Any(parts) => parts.iter().map(decide).fold(Truth::False, Truth::max),
            Expr::All(parts) => parts.iter().map(decide).fold(Truth::True, Truth::min),
            Expr::Not(inner) => !self.decide(inner),
            Expr::Constant(flag) => (*flag).into(),
            Expr::Holds(fact) => {
                self.with_value(fact, |value| (*value != Value::Bool(false)).into())
            }
            Expr::Differs { equality, .. } => {
                !self.with_value(equality, |value| (*value == Value::Bool(true)).into())
            }
            Expr::Compare(fact, Operator::NotEqual, operand) => {
                !self.compare(fact, Operator::Equal, operand)
            }
            Expr::Compare(fact, operator, operand) => self.compare(fact, *operator, operand),
            Expr::In(fact, literals) => self.with_comparable(fact, |value| {
                let equal = |other| value.compare(other).is_some_and(|order| order.is_eq());
                literals.iter().any(|literal| equal(&literal.value)).into()
            }),
            Expr::Like(fact, pattern) => {
                self.with_comparable(fact, |value| pattern.matches(&value.to_string()).into())
            }
        }
    }

    fn compare(self, fact: &Fact, operator: Operator, operand: &Operand) -> Truth {
        let test = |left: &Value, right: &Value| {
            left.compare(right).map_or(Truth::Undecided, |order| operator.accepts(order).into())
        };
        match operand {
            Operand::Literal(right) => self.with_comparable(fact, |left| test(left, &right.value)),
            // If one fact does not apply, the result is false even if the other is unreadable.
            Operand::Fact(other) => self.with_comparable(other, |_| Truth::True).min(
                self.with_comparable(fact, |left| {
                    self.with_comparable(other, |right| test(left, right))
                }),
            ),
        }
    }

    /// Applies `test` to the value of `fact`. Without a value, the result is false if the fact does
    /// not apply, and undecided if it could not be read.
    fn with_value(self, fact: &Fact, test: impl FnOnce(&Value) -> Truth) -> Truth {
        if let Some(named) = self.names.definition(fact) {
            return match named.decide(self) {
                Truth::Undecided => Truth::Undecided,
                truth => test(&Value::Bool(truth == Truth::True)),
            };
        }
        match &*self.machine.reading(fact, self.device) {
            Reading::Value(value) => test(value),
            Reading::NotApplicable(_) => Truth::False,
            Reading::Unreadable(_) => Truth::Undecided,
        }
    }

    /// Like `with_value`, for a comparison. A library that loads but gives no version leaves the
    /// comparison undecided, and one that does not load makes it false.
    fn with_comparable(self, fact: &Fact, test: impl FnOnce(&Value) -> Truth) -> Truth {
        self.with_value(fact, |value| match (fact.spec().ty, value) {
            (Type::Library, Value::Bool(loads)) => Truth::from(*loads).min(Truth::Undecided),
            _ => test(value),
        })
    }

    fn explain(self, expr: &Expr) -> Explanation {
        let truth = self.decide(expr);
        let clause = match expr {
            Expr::All(parts) if truth != Truth::True => {
                parts.iter().find(|part| self.decide(part) == truth).unwrap_or(expr)
            }
            _ => expr,
        };
        let mut seen = Vec::new();
        self.collect(clause, &mut seen);
        let device = self.device.filter(|&index| {
            seen.iter().any(|(fact, _)| {
                fact.spec().group.is_per_device()
                    || self.machine.devices[index].facts.get(fact).is_some()
            })
        });
        let device = device.map(|index| self.machine.device_label(index));
        Explanation { clause: clause.to_string(), seen, device }
    }

    /// Gathers the readings of the parts that have the same truth as `expr`, since those decide it.
    fn collect(self, expr: &Expr, seen: &mut Vec<(Fact, Reading)>) {
        match expr {
            Expr::Any(parts) | Expr::All(parts) => {
                let truth = self.decide(expr);
                let deciding = parts.iter().filter(|part| self.decide(part) == truth);
                deciding.for_each(|part| self.collect(part, seen));
            }
            Expr::Not(inner) => self.collect(inner, seen),
            leaf => {
                for fact in leaf.facts() {
                    if let Some(named) = self.names.definition(fact) {
                        self.collect(&named.0, seen);
                    } else if seen.iter().all(|(known, _)| known != fact) {
                        let reading = self.machine.reading(fact, self.device);
                        let is_false = *reading == false.into();
                        seen.push((fact.clone(), reading.into_owned()));
                        if let Some(other) = fact.why_false().filter(|_| is_false)
                            && let reason @ Reading::NotApplicable(_) =
                                self.machine.reading(&other, self.device).into_owned()
                            && seen.iter().all(|(known, _)| *known != other)
                        {
                            seen.push((other, reason));
                        }
                    }
                }
            }
        }
    }
}

impl Explanation {
    /// The readings alone: `gpu.sm is 7.5 on GPU 0 (Tesla T4)`.
    pub fn readings(&self) -> String {
        let readings = self.seen.iter().map(|(fact, reading)| format!("{fact} {reading}"));
        readings.collect::<Vec<_>>().join(" and ") + &self.on_device()
    }

    fn on_device(&self) -> String {
        self.device.as_ref().map(|device| format!(" on {device}")).unwrap_or_default()
    }
}

impl fmt::Display for Explanation {
    /// `gpu.egl, which is false on GPU 0 (…)`, or `gpu.sm >= 8.0, where gpu.sm is 7.5 on GPU 0 (…)`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.seen[..] {
            [] => f.write_str(&self.clause),
            [(fact, reading)] if fact.to_string() == self.clause => {
                write!(f, "{fact}, which {reading}{}", self.on_device())
            }
            _ => write!(f, "{}, where {}", self.clause, self.readings()),
        }
    }
}
