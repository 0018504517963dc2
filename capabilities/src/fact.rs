//! Facts, and what was read of them.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value as Json, json};

use crate::catalogue::declared::current_word;
use crate::catalogue::{self, Source, Spec, Type};
use crate::comparison::Comparison;
use crate::{Size, Value};

/// Something that can be known of a machine: `gpu.sm`, `tool('nvcc')`, `custom.green_contexts`.
///
/// A comparison of a variable's value, such as `env('BACKEND') == 'cuda'`, is a fact too. Its reading
/// is true or false, so that the value is never stored.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fact {
    spec: &'static Spec,
    argument: Option<Arc<str>>,
    comparison: Option<Arc<Comparison>>,
}

impl Fact {
    pub(crate) fn with_argument(spec: &'static Spec, argument: &str) -> Self {
        Self { spec, argument: Some(argument.into()), comparison: None }
    }

    /// The fact that this variable's value passes `comparison`.
    pub(crate) fn compared(self, comparison: Comparison) -> Self {
        Self { comparison: Some(Arc::new(comparison)), ..self }
    }

    /// What it asks of a variable's value, if anything.
    pub(crate) fn comparison(&self) -> Option<&Comparison> {
        self.comparison.as_deref()
    }

    /// The fact that `spec` declares, unless it takes an argument.
    pub fn of(spec: &'static Spec) -> Option<Self> {
        spec.argument().is_none().then_some(Self { spec, argument: None, comparison: None })
    }

    /// A fact that the caller's source code names.
    ///
    /// # Panics
    /// If the catalogue has no such fact, or it takes an argument.
    pub fn known(name: &'static str) -> Self {
        catalogue::find(name).and_then(Self::of).expect("a fact of the catalogue")
    }

    /// The fact `custom.NAME`.
    pub fn custom(name: &str) -> Self {
        Self::with_argument(catalogue::find("custom").expect("in the catalogue"), name)
    }

    /// Its declaration.
    pub fn spec(&self) -> &'static Spec {
        self.spec
    }

    /// The text between its parentheses, or the name after `custom.`.
    pub fn argument(&self) -> Option<&str> {
        self.argument.as_deref()
    }

    /// The fact whose reading gives the reason when this one is false.
    pub(crate) fn why_false(&self) -> Option<Self> {
        (self.spec.name == "gpu.egl").then(|| Self::known("gpu.egl_index"))
    }

    /// The name after `custom.`, if it is a custom fact.
    pub fn custom_name(&self) -> Option<&str> {
        self.argument().filter(|_| self.spec.source == Source::Custom)
    }
}

impl Ord for Fact {
    fn cmp(&self, other: &Self) -> Ordering {
        self.spec
            .name
            .cmp(other.spec.name)
            .then_with(|| self.argument.cmp(&other.argument))
            .then_with(|| self.comparison.cmp(&other.comparison))
    }
}

impl PartialOrd for Fact {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Spec {
    /// How a condition names it: `gpu.sm`, `tool('NAME')` or `custom.NAME`.
    pub fn usage(&'static self) -> String {
        let with = |argument| Fact::with_argument(self, argument).to_string();
        self.argument().map_or(self.name.to_owned(), with)
    }
}

impl fmt::Display for Fact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.custom_name(), self.argument()) {
            (Some(name), _) => f.pad(&format!("custom.{name}")),
            (_, Some(text)) => {
                let comparison = self.comparison().map(spell).unwrap_or_default();
                f.pad(&format!("{}({}){comparison}", self.spec.name, quoted(text)))
            }
            _ => f.pad(self.spec.name),
        }
    }
}

/// A comparison as it follows `env('NAME')` in a condition.
fn spell(comparison: &Comparison) -> String {
    match comparison {
        Comparison::OneOf(texts) => {
            match &Vec::from_iter(texts.iter().map(|text| quoted(text)))[..] {
                [only] => format!(" == {only}"),
                several => format!(" in [{}]", several.join(", ")),
            }
        }
        Comparison::Like(pattern) => format!(" ~ {}", quoted(&pattern.to_string())),
    }
}

/// Quotes text as conditions do. A quote inside is doubled. A backslash is literal, for paths.
pub(crate) fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

crate::serde_as_text!(Fact);

/// What came of reading a fact.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reading {
    /// It has this value.
    Value(Value),
    /// It does not apply here, for this reason. Conditions take it as false.
    NotApplicable(String),
    /// It could not be read; this names the call and its code. Conditions are left undecided.
    Unreadable(String),
}

impl Reading {
    /// The value, if there is one.
    pub fn value(&self) -> Option<&Value> {
        match self {
            Self::Value(value) => Some(value),
            _ => None,
        }
    }

    /// The reading as a machine file holds it.
    pub fn to_json(&self) -> Json {
        match self {
            Self::Value(Value::Bool(flag)) => json!(flag),
            Self::Value(Value::Int(number)) => json!(number),
            Self::Value(Value::Size(size)) => json!(size.0),
            Self::Value(text) => json!(text.to_string()),
            Self::NotApplicable(reason) => json!({ "not_applicable": reason }),
            Self::Unreadable(cause) => json!({ "unreadable": cause }),
        }
    }

    fn from_json(ty: Type, json: &Json) -> Option<Self> {
        if let Some(reason) = json["not_applicable"].as_str() {
            return Some(Self::NotApplicable(reason.to_owned()));
        }
        if let Some(cause) = json["unreadable"].as_str() {
            return Some(Self::Unreadable(cause.to_owned()));
        }
        Some(Self::Value(match (ty, json) {
            (Type::Bool | Type::Library, Json::Bool(flag)) => Value::Bool(*flag),
            (Type::Int, _) => Value::Int(json.as_i64()?),
            (Type::Size, Json::String(text)) => Value::Size(text.parse().ok()?),
            (Type::Size, _) => Value::Size(Size(json.as_u64()?)),
            (Type::Version { .. } | Type::Library, Json::String(text)) => {
                Value::Version(text.parse().ok()?)
            }
            (Type::Text, Json::String(text)) => Value::Text(text.clone()),
            (Type::Word(_), Json::String(word)) => {
                Value::Text(current_word(word.trim().to_lowercase()))
            }
            _ => return None,
        }))
    }
}

impl From<Value> for Reading {
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}

impl From<bool> for Reading {
    fn from(flag: bool) -> Self {
        Self::Value(Value::Bool(flag))
    }
}

impl fmt::Display for Reading {
    /// Completes a sentence that starts with the fact's name.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Value(value) => write!(f, "is {value}"),
            Self::NotApplicable(reason) => write!(f, "does not apply ({reason})"),
            Self::Unreadable(cause) => write!(f, "could not be read ({cause})"),
        }
    }
}

/// The readings of a host or of one device. A fact that is missing has not been read.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Facts(BTreeMap<Fact, Reading>);

impl Facts {
    /// What was read of `fact`.
    pub fn get(&self, fact: &Fact) -> Option<&Reading> {
        self.0.get(fact)
    }

    /// The value of the catalogue's fact of this name.
    pub fn value(&self, name: &'static str) -> Option<&Value> {
        self.get(&Fact::known(name))?.value()
    }

    pub(crate) fn is_true(&self, name: &'static str) -> bool {
        self.value(name) == Some(&Value::Bool(true))
    }

    /// Stores a reading.
    pub fn set(&mut self, fact: Fact, reading: impl Into<Reading>) {
        self.0.insert(fact, reading.into());
    }

    /// Every reading, in the order of the facts' names.
    pub fn iter(&self) -> impl Iterator<Item = (&Fact, &Reading)> {
        self.0.iter()
    }

    /// Adds the readings of `other`, which win over those already here.
    pub fn merge(&mut self, other: &Self) {
        self.0.extend(other.0.clone());
    }
}

impl Serialize for Facts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|(fact, reading)| (fact, reading.to_json())))
    }
}

impl<'de> Deserialize<'de> for Facts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let read = |(fact, json): (Fact, Json)| match Reading::from_json(fact.spec.ty, &json) {
            Some(reading) => Ok((fact, reading)),
            None => {
                let ty = fact.spec.ty;
                Err(D::Error::custom(format!("`{fact}` ({ty}) cannot be {json}")))
            }
        };
        let raw = BTreeMap::<Fact, Json>::deserialize(deserializer)?;
        raw.into_iter().map(read).collect::<Result<_, _>>().map(Self)
    }
}
