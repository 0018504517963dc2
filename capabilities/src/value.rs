//! The values that facts take.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

/// The value of a fact, or a literal in a condition.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Value {
    /// True or false. A library that loads but does not tell its version is `true`.
    Bool(bool),
    /// A whole number.
    Int(i64),
    /// An amount of memory.
    Size(Size),
    /// A dotted version.
    Version(Version),
    /// Free text, or a word of an enumeration.
    Text(String),
}

impl Value {
    /// The number, or a size in bytes.
    pub fn as_int(&self) -> Option<i64> {
        match self {
            Self::Int(number) => Some(*number),
            Self::Size(size) => size.0.try_into().ok(),
            _ => None,
        }
    }

    /// The truth value.
    pub fn as_bool(&self) -> Option<bool> {
        match self {
            Self::Bool(flag) => Some(*flag),
            _ => None,
        }
    }

    /// How this value stands to another, if they are of one type.
    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => Some(a.cmp(b)),
            (Self::Version(a), Self::Version(b)) => Some(a.cmp(b)),
            (Self::Text(a), Self::Text(b)) => Some(a.cmp(b)),
            _ => Some(self.as_int()?.cmp(&other.as_int()?)),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(flag) => flag.fmt(f),
            Self::Int(number) => number.fmt(f),
            Self::Size(size) => size.fmt(f),
            Self::Version(version) => version.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

/// An amount of memory, in bytes.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub struct Size(pub u64);

const UNITS: [(&str, u64); 9] = [
    ("TiB", 1 << 40),
    ("GiB", 1 << 30),
    ("MiB", 1 << 20),
    ("KiB", 1 << 10),
    ("B", 1),
    ("TB", 1_000_000_000_000),
    ("GB", 1_000_000_000),
    ("MB", 1_000_000),
    ("KB", 1_000),
];

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "a size is a number with a unit, as in `16GiB` or `512MiB`";
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).ok_or(EXPECTED)?);
        let (_, unit) = UNITS.iter().find(|u| u.0.eq_ignore_ascii_case(unit)).ok_or(EXPECTED)?;
        let bytes = number.parse::<f64>().map_err(|_| EXPECTED)? * *unit as f64;
        // Past 2^53 a float no longer counts single bytes.
        (0.0..9e15).contains(&bytes).then_some(Self(bytes as u64)).ok_or("no memory has that size")
    }
}

impl fmt::Display for Size {
    /// Exact where a unit divides the size, and otherwise rounded down to a tenth.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, unit) = UNITS.iter().find(|(_, unit)| self.0 >= *unit).unwrap_or(&("B", 1));
        match (self.0 / unit, self.0 % unit) {
            (whole, 0) => f.pad(&format!("{whole}{name}")),
            (whole, rest) => f.pad(&format!("{whole}.{}{name}", rest * 10 / unit)),
        }
    }
}

/// A dotted version. `12.10` is above `12.9`, and `9` equals `9.0`.
#[derive(Debug, Clone)]
pub struct Version {
    parts: Vec<u32>,
    /// As written, since NVIDIA pads some parts with a zero (`580.65.06`).
    text: String,
}

impl Version {
    /// The version `major.minor`.
    pub fn new(major: u32, minor: u32) -> Self {
        Self { parts: vec![major, minor], text: format!("{major}.{minor}") }
    }

    /// From CUDA's packed form: 1000 times the major version plus 10 times the minor.
    pub(crate) fn packed(number: u32) -> Self {
        Self::new(number / 1000, number % 1000 / 10)
    }

    /// The numbers between the dots.
    pub fn parts(&self) -> &[u32] {
        &self.parts
    }

    /// The number at `index`, or 0 past the end.
    pub fn part(&self, index: usize) -> u32 {
        self.parts.get(index).copied().unwrap_or(0)
    }
}

impl FromStr for Version {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.split('.').map(str::parse).collect::<Result<_, _>>();
        let parts = parts.map_err(|_| "a version is numbers and dots, as in `12.4`")?;
        Ok(Self { parts, text: text.to_owned() })
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        let places = 0..self.parts.len().max(other.parts.len());
        places.clone().map(|i| self.part(i)).cmp(places.map(|i| other.part(i)))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Version {}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}
