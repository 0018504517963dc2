//! Reads markers from keys and values. Attributes and skiplists are both turned into [`Field`]s
//! first, so they accept the same markers and give the same errors. `S` is the caller's span type.

use std::num::NonZeroU32;
use std::time::Duration;

use gpugate_capabilities::{Condition, Diagnostic, Size, did_you_mean};
use serde::{Deserialize, Serialize};

use crate::{Bug, ExpectedFailure, Failure, GpuCount, Marker};

/// The largest number of copies of a body that may run at once.
pub const MAX_THREADS: u32 = 1024;
/// The largest number of attempts that a flaky test may be given.
pub const MAX_ATTEMPTS: u32 = 100;
const DEFAULT_ATTEMPTS: u32 = 3;

/// The keys that [`Field::marker`] reads.
#[rustfmt::skip]
pub const MARKERS: &[&str] = &[
    "requires", "gpus", "peers", "same_model", "each_gpu", "skip", "xfail", "flaky", "threads",
    "max_threads", "thread_unsafe", "exclusive", "isolated", "expect_fault", "timeout",
    "leak_check", "run_ignored", "uncovered", "serial", "memory", "skip_message",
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
    /// The span of the key.
    pub key_at: S,
    /// The value. A key written without a value is `true`.
    pub value: FieldValue<S>,
    /// The span of the value.
    pub value_at: S,
}

/// A value as it was written, before its type is checked against its key.
#[derive(Debug, Clone)]
pub enum FieldValue<S> {
    /// True or false.
    Bool(bool),
    /// An integer.
    Int(i64),
    /// Text.
    Text(String),
    /// A nested table of keys and values.
    Fields(Vec<Field<S>>),
    /// An array. Each item repeats the key of the array, for use in errors.
    List(Vec<Field<S>>),
    /// A value of a type that no marker takes, such as a float.
    Other,
}

/// A marker, and when it applies.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ParsedMarker {
    /// The marker.
    pub marker: Marker,
    /// Its `when`.
    pub when: Option<Condition>,
}

/// Why a field cannot be read.
#[derive(Debug)]
pub struct FieldError<S> {
    /// The key or value at fault.
    pub at: S,
    /// What is wrong. Its span is within `text`.
    pub diagnostic: Diagnostic,
    /// The value's text, if the error is about only a part of it.
    pub text: Option<String>,
}

/// The result of reading a field.
pub type FieldResult<T, S> = Result<T, FieldError<S>>;

impl<S: Clone> FieldError<S> {
    /// An error about a whole key or value.
    pub fn new(at: &S, message: impl Into<String>, hint: impl Into<Option<String>>) -> Self {
        let diagnostic = Diagnostic { message: message.into(), span: 0..0, hint: hint.into() };
        Self { at: at.clone(), diagnostic, text: None }
    }
}

impl<S: Clone> Field<S> {
    /// Reads the field as a marker. A flag that is set to `false` gives no marker.
    pub fn marker(&self) -> FieldResult<Option<ParsedMarker>, S> {
        let flag = |marker| Ok(self.flag()?.then_some(marker));
        let marker = match self.key.as_str() {
            "requires" => Some(Marker::Requires(self.requirement()?)),
            "gpus" => Some(Marker::Gpus(self.gpu_count()?)),
            "threads" => Some(Marker::Threads(self.count(1, MAX_THREADS)?)),
            "max_threads" => Some(Marker::MaxThreads(self.count(1, MAX_THREADS)?)),
            "timeout" => Some(Marker::Timeout(self.duration()?)),
            "uncovered" => Some(Marker::Uncovered(self.text()?)),
            "serial" => Some(Marker::Serial(self.text()?)),
            "memory" => Some(self.memory()?),
            "skip_message" => Some(Marker::SkipMessage(self.text()?)),
            "peers" => flag(Marker::Peers)?,
            "same_model" => flag(Marker::SameModel)?,
            "each_gpu" => flag(Marker::EachGpu)?,
            "exclusive" => flag(Marker::Exclusive)?,
            "isolated" => flag(Marker::Isolated)?,
            "expect_fault" => flag(Marker::ExpectFault)?,
            "leak_check" => flag(Marker::LeakCheck)?,
            "run_ignored" => flag(Marker::RunIgnored)?,
            "thread_unsafe" if matches!(self.value, FieldValue::Bool(_)) => {
                flag(Marker::ThreadUnsafe { reason: None })?
            }
            "skip" | "xfail" | "flaky" | "thread_unsafe" => return self.with_arguments().map(Some),
            _ => return Err(self.unknown("marker", MARKERS)),
        };
        Ok(marker.map(|marker| ParsedMarker { marker, when: None }))
    }

    /// The error for a key that is not one of the `known` keys.
    pub fn unknown(&self, what: &str, known: &[&str]) -> FieldError<S> {
        let message = format!("unknown {what} `{}`", self.key.escape_debug());
        FieldError::new(&self.key_at, message, did_you_mean(&self.key, known))
    }

    /// The error for a value of the wrong type. `what` describes the right type.
    pub fn expected(&self, what: &str) -> FieldError<S> {
        FieldError::new(&self.value_at, format!("`{}` takes {what}", self.key), None)
    }

    /// The value as text that is not blank.
    pub fn text(&self) -> FieldResult<String, S> {
        match &self.value {
            FieldValue::Text(text) if !text.trim().is_empty() => Ok(text.clone()),
            FieldValue::Text(_) => Err(self.expected("text that is not empty")),
            _ => Err(self.expected("text in quotes")),
        }
    }

    /// The value as a condition.
    pub fn condition(&self) -> FieldResult<Condition, S> {
        let text = self.text()?;
        let at = || self.value_at.clone();
        text.parse().map_err(|diagnostic| FieldError { at: at(), diagnostic, text: Some(text) })
    }

    /// Reads a marker that takes arguments, such as `xfail(bug = "...")`.
    fn with_arguments(&self) -> FieldResult<ParsedMarker, S> {
        let known = arguments(&self.key);
        let fields = match &self.value {
            FieldValue::Fields(fields) => fields,
            FieldValue::Text(_) if matches!(&*self.key, "skip" | "thread_unsafe") => {
                &vec![Self { key: "reason".to_owned(), ..self.clone() }]
            }
            _ => return Err(self.expected(&format!("these keys: {}", known.join(", ")))),
        };
        for (index, field) in fields.iter().enumerate() {
            if !known.contains(&field.key.as_str()) {
                return Err(field.unknown("key", known));
            }
            if fields[..index].iter().any(|earlier| earlier.key == field.key) {
                let message = format!("`{}` is given twice", field.key);
                return Err(FieldError::new(&field.key_at, message, None));
            }
        }
        let get = |key: &str| fields.iter().find(|field| field.key == key);
        let lacks = |key, hint: &str| {
            FieldError::new(&self.key_at, format!("`{}` needs `{key}`", self.key), hint.to_owned())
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
        Ok(ParsedMarker { marker, when })
    }

    fn flag(&self) -> FieldResult<bool, S> {
        match &self.value {
            FieldValue::Bool(flag) => Ok(*flag),
            _ => Err(self.expected("true or false, without quotes")),
        }
    }

    fn count(&self, least: u32, most: u32) -> FieldResult<NonZeroU32, S> {
        let count = match self.value {
            FieldValue::Int(count) => {
                u32::try_from(count).ok().filter(|n| (least..=most).contains(n))
            }
            _ => None,
        };
        count
            .and_then(NonZeroU32::new)
            .ok_or_else(|| self.expected(&format!("an integer from {least} to {most}")))
    }

    fn duration(&self) -> FieldResult<Duration, S> {
        let duration = self.text().ok().and_then(|text| parse_duration(&text).ok());
        duration.ok_or_else(|| self.expected("a time with its unit, as in \"30s\" or \"2m\""))
    }

    fn memory(&self) -> FieldResult<Marker, S> {
        let read = |text: String| {
            let text = text.replace(' ', "");
            let peak = text.parse().ok().filter(|peak| *peak > Size(0))?;
            Some(Marker::Memory { peak, fits: format!("gpu.memory >= {text}").parse().ok()? })
        };
        let marker = self.text().ok().and_then(read);
        marker.ok_or_else(|| self.expected("a size with its unit, as in \"9GiB\" or \"512MiB\""))
    }

    fn bug(&self) -> FieldResult<Bug, S> {
        let text = match self.value {
            FieldValue::Int(number) => number.to_string(),
            _ => self.text()?,
        };
        text.parse::<Bug>()
            .map_err(|error| FieldError::new(&self.value_at, error.to_string(), None))
    }

    fn failure(&self) -> FieldResult<Failure, S> {
        let text = self.text()?;
        let found = Failure::ALL.into_iter().find(|f| f.word().eq_ignore_ascii_case(text.trim()));
        found.ok_or_else(|| {
            let hint = did_you_mean(&text, &Failure::ALL.map(Failure::word));
            FieldError::new(&self.value_at, format!("unknown outcome `{text}`"), hint)
        })
    }

    fn requirement(&self) -> FieldResult<Condition, S> {
        let condition = self.condition()?;
        if condition.mentions().iter().any(|fact| fact.spec().name == "gpu.count") {
            let hint = "write `gpus = N`, so that the devices are leased".to_owned();
            return Err(FieldError::new(&self.value_at, "`requires` cannot use `gpu.count`", hint));
        }
        Ok(condition)
    }

    fn gpu_count(&self) -> FieldResult<GpuCount, S> {
        let count = match &self.value {
            FieldValue::Int(count) => usize::try_from(*count).ok().map(GpuCount::exactly),
            FieldValue::Text(text) => gpu_range(&text.replace(' ', "")),
            _ => None,
        };
        count.ok_or_else(|| self.expected("a number, or a range such as \"2..\" or \"2..=4\""))
    }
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

/// Reads a time limit such as `30s`. It must be above zero, and at most a year.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let duration = humantime::parse_duration(text.trim()).map_err(|error| error.to_string())?;
    let is_sane = !duration.is_zero() && duration <= Duration::from_hours(24 * 365);
    is_sane.then_some(duration).ok_or_else(|| "expected a time above zero, up to a year".to_owned())
}
