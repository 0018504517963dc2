//! Reads markers from keys and values. Attributes and skiplists both reduce to [`Field`]s, so
//! they accept the same things and refuse them in the same words. `S` is the caller's span.

use std::num::NonZeroU32;
use std::time::Duration;

use gpugate_capabilities::{Condition, Diagnostic, did_you_mean};
use serde::{Deserialize, Serialize};

use crate::{Bug, ExpectedFailure, Failure, GpuCount, Marker};

/// The most copies of a body that run at once.
pub const MAX_THREADS: u32 = 1024;
/// The most attempts that a flaky test is given.
pub const MAX_ATTEMPTS: u32 = 100;
const DEFAULT_ATTEMPTS: u32 = 3;

/// The keys that [`Field::marker`] reads.
#[rustfmt::skip]
pub const MARKERS: &[&str] = &[
    "requires", "gpus", "peers", "same_model", "each_gpu", "skip", "xfail", "flaky", "threads",
    "max_threads", "thread_unsafe", "exclusive", "isolated", "expect_fault", "timeout",
    "leak_check", "run_ignored", "uncovered", "serial",
];

/// The keys that the marker of this name takes inside its parentheses.
pub fn arguments(marker: &str) -> &'static [&'static str] {
    match marker {
        "skip" => &["when", "reason", "bug"],
        "xfail" => &["when", "reason", "bug", "matches", "outcome", "strict"],
        "flaky" => &["when", "reason", "bug", "matches", "outcome", "attempts"],
        "thread_unsafe" => &["when", "reason"],
        _ => &[],
    }
}

/// A key and its value.
#[derive(Debug, Clone)]
pub struct Field<S> {
    /// The key.
    pub key: String,
    /// Where the key stands.
    pub key_at: S,
    /// The value. A key that stands alone is `true`.
    pub value: Datum<S>,
    /// Where the value stands.
    pub value_at: S,
}

/// A value, before it is known what it should be.
#[derive(Debug, Clone)]
pub enum Datum<S> {
    /// True or false.
    Bool(bool),
    /// An integer.
    Int(i64),
    /// Text.
    Text(String),
    /// Further keys and values.
    Fields(Vec<Field<S>>),
    /// Several values, each under the key of the whole.
    List(Vec<Field<S>>),
    /// Something that no marker takes.
    Other,
}

/// A marker, and when it applies.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stated {
    /// The marker.
    pub marker: Marker,
    /// Its `when`.
    pub when: Option<Condition>,
}

/// Something that cannot be read as a marker.
#[derive(Debug)]
pub struct Mistake<S> {
    /// The key or value at fault.
    pub at: S,
    /// What is wrong. Its span is within `text`.
    pub diagnostic: Diagnostic,
    /// The value's text, if the fault lies in a part of it.
    pub text: Option<String>,
}

type Read<T, S> = Result<T, Mistake<S>>;

impl<S: Clone> Mistake<S> {
    /// A mistake in the whole of a key or value.
    pub fn new(at: &S, message: impl Into<String>, hint: impl Into<Option<String>>) -> Self {
        let diagnostic = Diagnostic { message: message.into(), span: 0..0, hint: hint.into() };
        Self { at: at.clone(), diagnostic, text: None }
    }
}

impl<S: Clone> Field<S> {
    /// The marker that this field states. A flag that is set to `false` states none.
    pub fn marker(&self) -> Read<Option<Stated>, S> {
        let flag = |marker| Ok(self.flag()?.then_some(marker));
        let marker = match self.key.as_str() {
            "requires" => Some(Marker::Requires(self.requirement()?)),
            "gpus" => Some(Marker::Gpus(self.gpu_count()?)),
            "threads" => Some(Marker::Threads(self.count(1, MAX_THREADS)?)),
            "max_threads" => Some(Marker::MaxThreads(self.count(1, MAX_THREADS)?)),
            "timeout" => Some(Marker::Timeout(self.duration()?)),
            "uncovered" => Some(Marker::Uncovered(self.text()?)),
            "serial" => Some(Marker::Serial(self.text()?)),
            "peers" => flag(Marker::Peers)?,
            "same_model" => flag(Marker::SameModel)?,
            "each_gpu" => flag(Marker::EachGpu)?,
            "exclusive" => flag(Marker::Exclusive)?,
            "isolated" => flag(Marker::Isolated)?,
            "expect_fault" => flag(Marker::ExpectFault)?,
            "leak_check" => flag(Marker::LeakCheck)?,
            "run_ignored" => flag(Marker::RunIgnored)?,
            "thread_unsafe" if matches!(self.value, Datum::Bool(_)) => {
                flag(Marker::ThreadUnsafe { reason: None })?
            }
            "skip" | "xfail" | "flaky" | "thread_unsafe" => return self.compound().map(Some),
            _ => return Err(self.unknown("marker", MARKERS)),
        };
        Ok(marker.map(|marker| Stated { marker, when: None }))
    }

    /// The mistake of being none of the `known` keys.
    pub fn unknown(&self, what: &str, known: &[&str]) -> Mistake<S> {
        let message = format!("unknown {what} `{}`", self.key.escape_debug());
        Mistake::new(&self.key_at, message, did_you_mean(&self.key, known))
    }

    /// The mistake of holding something other than `what`.
    pub fn expected(&self, what: &str) -> Mistake<S> {
        Mistake::new(&self.value_at, format!("`{}` takes {what}", self.key), None)
    }

    /// The value as text that is not blank.
    pub fn text(&self) -> Read<String, S> {
        match &self.value {
            Datum::Text(text) if !text.trim().is_empty() => Ok(text.clone()),
            Datum::Text(_) => Err(self.expected("text that is not empty")),
            _ => Err(self.expected("text in quotes")),
        }
    }

    /// The value as a condition.
    pub fn condition(&self) -> Read<Condition, S> {
        let text = self.text()?;
        let at = || self.value_at.clone();
        text.parse().map_err(|diagnostic| Mistake { at: at(), diagnostic, text: Some(text) })
    }

    fn compound(&self) -> Read<Stated, S> {
        let known = arguments(&self.key);
        let fields = match &self.value {
            Datum::Fields(fields) => fields,
            Datum::Text(_) if matches!(&*self.key, "skip" | "thread_unsafe") => {
                &vec![Self { key: "reason".to_owned(), ..self.clone() }]
            }
            _ => return Err(self.expected(&format!("these keys: {}", known.join(", ")))),
        };
        let mut given = vec![None; known.len()];
        for field in fields {
            let index = index_of(&field.key, known).ok_or_else(|| field.unknown("key", known))?;
            if given[index].replace(field).is_some() {
                let message = format!("`{}` is given twice", field.key);
                return Err(Mistake::new(&field.key_at, message, None));
            }
        }
        let get = |key| given[index_of(key, known)?];
        let lacks = |key, hint: &str| {
            Mistake::new(&self.key_at, format!("`{}` needs `{key}`", self.key), hint.to_owned())
        };
        let when = get("when").map(Self::condition).transpose()?;
        let reason = get("reason").map(Self::text).transpose()?;
        let bug = get("bug").map(Self::bug).transpose()?;
        let expected = |outcome| {
            Ok(ExpectedFailure {
                bug: bug.clone().ok_or_else(|| lacks("bug", "file one, and give its id"))?,
                matches: get("matches").map(Self::text).transpose()?,
                outcome: get("outcome").map(Self::failure).transpose()?.or(outcome),
                reason: reason.clone(),
            })
        };
        let marker = match self.key.as_str() {
            "xfail" => {
                let expected = expected(Some(Failure::Fail))?;
                let strict = get("strict").map_or(Ok(true), Self::flag)?;
                if !strict && expected.matches.is_none() {
                    return Err(lacks(
                        "matches",
                        "`strict = false` would otherwise excuse any failure",
                    ));
                }
                Marker::Xfail { expected, strict }
            }
            "flaky" => {
                let attempts = get("attempts").map(|field| field.count(2, MAX_ATTEMPTS));
                let attempts = attempts.transpose()?.map_or(DEFAULT_ATTEMPTS, NonZeroU32::get);
                Marker::Flaky { expected: expected(None)?, attempts }
            }
            "skip" => {
                let reason = reason.or_else(|| Some(format!("waits on {}", bug.as_ref()?)));
                let reason = reason.ok_or_else(|| lacks("reason", "say why it must not run"))?;
                Marker::Skip { reason, bug }
            }
            _ => Marker::ThreadUnsafe { reason },
        };
        Ok(Stated { marker, when })
    }

    fn flag(&self) -> Read<bool, S> {
        match &self.value {
            Datum::Bool(flag) => Ok(*flag),
            _ => Err(self.expected("true or false, without quotes")),
        }
    }

    fn count(&self, least: u32, most: u32) -> Read<NonZeroU32, S> {
        let count = match self.value {
            Datum::Int(count) => u32::try_from(count).ok().filter(|n| (least..=most).contains(n)),
            _ => None,
        };
        count
            .and_then(NonZeroU32::new)
            .ok_or_else(|| self.expected(&format!("an integer from {least} to {most}")))
    }

    fn duration(&self) -> Read<Duration, S> {
        let duration = self.text().ok().and_then(|text| parse_duration(&text).ok());
        duration.ok_or_else(|| self.expected("a time with its unit, as in \"30s\" or \"2m\""))
    }

    fn bug(&self) -> Read<Bug, S> {
        let text = match self.value {
            Datum::Int(number) => number.to_string(),
            _ => self.text()?,
        };
        text.parse::<Bug>().map_err(|error| Mistake::new(&self.value_at, error.to_string(), None))
    }

    fn failure(&self) -> Read<Failure, S> {
        let text = self.text()?;
        let found = Failure::ALL.into_iter().find(|f| f.word().eq_ignore_ascii_case(text.trim()));
        found.ok_or_else(|| {
            let hint = did_you_mean(&text, &Failure::ALL.map(Failure::word));
            Mistake::new(&self.value_at, format!("unknown outcome `{text}`"), hint)
        })
    }

    fn requirement(&self) -> Read<Condition, S> {
        let condition = self.condition()?;
        if condition.mentions().iter().any(|fact| fact.spec().name == "gpu.count") {
            let hint = "write `gpus = N`, so that the devices are leased".to_owned();
            return Err(Mistake::new(&self.value_at, "`requires` cannot use `gpu.count`", hint));
        }
        Ok(condition)
    }

    fn gpu_count(&self) -> Read<GpuCount, S> {
        let count = match &self.value {
            Datum::Int(count) => usize::try_from(*count).ok().map(GpuCount::exactly),
            Datum::Text(text) => gpu_range(&text.replace(' ', "")),
            _ => None,
        };
        count.ok_or_else(|| self.expected("a number, or a range such as \"2..\" or \"2..=4\""))
    }
}

/// Where `key` stands among `keys`. Test binaries read lists unoptimised, where this plain loop
/// is several times quicker than `position`.
pub fn index_of(key: &str, keys: &[&str]) -> Option<usize> {
    let mut index = 0;
    while index < keys.len() {
        if keys[index].len() == key.len() && *keys[index] == *key {
            return Some(index);
        }
        index += 1;
    }
    None
}

fn gpu_range(text: &str) -> Option<GpuCount> {
    let Some((least, most)) = text.split_once("..") else {
        return text.parse().ok().map(GpuCount::exactly);
    };
    let least = least.parse().ok().filter(|least| *least > 0)?;
    let most = match most.strip_prefix('=') {
        Some(most) => Some(most.parse().ok()?),
        None if most.is_empty() => None,
        None => Some(most.parse::<usize>().ok()?.checked_sub(1)?),
    };
    most.is_none_or(|most| least <= most).then_some(GpuCount { least, most })
}

/// Reads a time limit such as `30s`: above zero, and at most a year.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let duration = humantime::parse_duration(text.trim()).map_err(|error| error.to_string())?;
    let is_sane = !duration.is_zero() && duration <= Duration::from_hours(24 * 365);
    is_sane.then_some(duration).ok_or_else(|| "expected a time above zero, up to a year".to_owned())
}
