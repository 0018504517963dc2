//! Checks the keys of one entry, and turns them into rules.

use gpugate_capabilities::{Diagnostic, Wildcard};
use gpugate_rules::notation::{Field, FieldError, FieldResult, FieldValue};
use gpugate_rules::{Entry, EntrySpans, Marker, Pattern, Place, Rule, Table, Tier};
use toml::value::Datetime;

use super::document::{RawEntry, Span};

pub(super) fn read(raw: RawEntry, place: Place) -> FieldResult<Entry, Span> {
    let RawEntry { table, header, fields } = raw;
    let end = end(&fields).max(header.end);
    let mut spans = EntrySpans { header: header.clone(), end, ..EntrySpans::default() };
    let mut tests = Vec::new();
    let (mut binary, mut review_by, mut when, mut reason) = (None, None, None, None);
    // The keys of a `[[skip]]`, `[[xfail]]` or `[[flaky]]` are the arguments of one marker. In the
    // other tables, each key is a marker.
    let is_one_marker = !matches!(table, Table::Require | Table::Mark);
    let (known, mut markers) = (table.keys(), Vec::new());
    for field in fields {
        if matches!(field.key.as_str(), "when" | "requires") {
            spans.condition = Some(field.value_at.clone());
        }
        match field.key.as_str() {
            key if !known.contains(&key) => return Err(field.unknown("key", &known)),
            "tests" => tests = patterns(&field)?,
            "binary" => binary = Some(pattern(&field)?),
            "review_by" => {
                (review_by, spans.review_by) = (Some(date(&field)?), Some(field.value_at))
            }
            "when" => when = Some(field.condition()?),
            "reason" => {
                reason = Some(field.text()?);
                markers.extend(is_one_marker.then_some(field));
            }
            _ => markers.push(field),
        }
    }
    if tests.is_empty() {
        let hint = "add `tests = [\"name\"]`; `\"*\"` names every test".to_owned();
        return Err(FieldError::new(&header, "this entry names no test", hint));
    }

    if is_one_marker {
        let (key, value) = (table.name().to_owned(), FieldValue::Fields(markers));
        markers = vec![Field { key, key_at: header.clone(), value, value_at: header.clone() }];
    }
    let mut rules = Vec::new();
    for field in &markers {
        let Some(mut parsed) = field.marker()? else { continue };
        if when.is_some() && parsed.when.is_some() {
            return Err(FieldError::new(&field.key_at, "`when` is given twice", None));
        }
        if let Marker::ThreadUnsafe { reason: missing @ None } = &mut parsed.marker {
            missing.clone_from(&reason);
        }
        let when = parsed.when.or_else(|| when.clone());
        rules.push(Rule { marker: parsed.marker, when, place: place.clone(), tier: Tier::Entry });
    }
    if rules.is_empty() {
        let hint = format!("it takes: {}", known.join(", "));
        return Err(FieldError::new(&header, "this entry sets no marker", hint));
    }
    Ok(Entry { table, place, tests, binary, rules, reason, review_by, spans })
}

/// The end of the last value, which may be in a sub-table.
fn end(fields: &[Field<Span>]) -> usize {
    fields.last().map_or(0, |last| match &last.value {
        FieldValue::Fields(inner) => end(inner).max(last.value_at.end),
        _ => last.value_at.end,
    })
}

fn patterns(field: &Field<Span>) -> FieldResult<Vec<Pattern>, Span> {
    match &field.value {
        FieldValue::List(items) => items.iter().map(pattern).collect(),
        _ => Ok(vec![pattern(field)?]),
    }
}

fn pattern(field: &Field<Span>) -> FieldResult<Pattern, Span> {
    let text = field.text()?;
    // A name copied from nextest's output may carry the tag that marks it for scheduling.
    let name = text.trim();
    let name = name.strip_prefix("[exclusive] ").unwrap_or(name);
    Ok(Pattern { wildcard: Wildcard::new(name), span: field.value_at.clone() })
}

fn date(field: &Field<Span>) -> FieldResult<String, Span> {
    let datetime = field.text().ok().and_then(|text| text.trim().parse::<Datetime>().ok());
    let date = datetime.and_then(|datetime| Some(datetime.date?.to_string()));
    date.ok_or_else(|| field.expected("a date as year-month-day, as in 2027-07-01"))
}

/// Gives `error` its span in `list`. An error inside a condition points at the part at fault,
/// unless the string has escapes. Then it points at the whole string.
pub(super) fn locate(error: FieldError<Span>, list: &str) -> Diagnostic {
    let FieldError { at, diagnostic, text } = error;
    let inside = text.and_then(|text| Some(at.start + list[at.clone()].find(&text)?));
    let span =
        inside.map_or(at, |start| start + diagnostic.span.start..start + diagnostic.span.end);
    Diagnostic { span, ..diagnostic }
}
