//! Conditions that a project has given `custom.` names.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Condition;
use super::parse::{MAX_DEPTH, is_identifier};
use crate::Fact;

/// The most facts that a named condition may mention once the names inside it are expanded.
const MAX_MENTIONS: usize = 4096;

/// Named conditions, known to be free of cycles and of bounded size.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "BTreeMap<String, Condition>")]
pub struct Names(BTreeMap<String, Condition>);

/// A named condition that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("the condition `{name}` {problem}")]
pub struct NamesError {
    /// Its name.
    pub name: String,
    problem: String,
}

impl Names {
    /// The condition that `fact` stands for, if it is a named one.
    pub fn definition(&self, fact: &Fact) -> Option<&Condition> {
        self.0.get(fact.custom_name()?)
    }

    /// Each name, without `custom.`, and its condition.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Condition)> {
        self.0.iter().map(|(name, condition)| (name.as_str(), condition))
    }

    /// Expands `condition`, and fails once it is too deep or `seen` counts too many facts.
    fn check_size(
        &self,
        condition: &Condition,
        depth: usize,
        seen: &mut usize,
    ) -> Result<(), String> {
        if depth > MAX_DEPTH {
            return Err(format!("refers to itself, or to names more than {MAX_DEPTH} deep"));
        }
        condition.mentions().into_iter().try_for_each(|fact| {
            *seen += 1;
            if *seen > MAX_MENTIONS {
                return Err(format!("mentions more than {MAX_MENTIONS} facts when spelt out"));
            }
            self.definition(fact).map_or(Ok(()), |inner| self.check_size(inner, depth + 1, seen))
        })
    }
}

impl Condition {
    /// The facts that may be needed to decide it, with named conditions expanded.
    pub fn facts(&self, names: &Names) -> BTreeSet<Fact> {
        let expand = |fact: &Fact| match names.definition(fact) {
            Some(named) => named.facts(names),
            None => BTreeSet::from([fact.clone()]),
        };
        self.mentions().into_iter().flat_map(expand).collect()
    }
}

impl TryFrom<BTreeMap<String, Condition>> for Names {
    type Error = NamesError;

    fn try_from(conditions: BTreeMap<String, Condition>) -> Result<Self, NamesError> {
        let names = Self(conditions);
        for (name, condition) in names.iter() {
            let checked = match is_identifier(name) {
                true => names.check_size(condition, 0, &mut 0),
                false => Err("needs a name of letters, digits and `_` alone".to_owned()),
            };
            checked.map_err(|problem| NamesError { name: name.to_owned(), problem })?;
        }
        Ok(names)
    }
}
