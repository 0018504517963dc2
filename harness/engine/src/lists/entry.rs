//! Reads what one entry of a skiplist says.

use std::collections::HashMap;

use gpugate_capabilities::{Condition, Diagnostic, Wildcard};
use gpugate_rules::notation::{Datum, Mistake, Stated, index_of};
use gpugate_rules::{Entry, Layout, Marker, Pattern, Place, Rule, Table, Tier};
use toml::value::Datetime;

use super::{Field, Span, Written};

type Read<T> = Result<T, Mistake<Span>>;

/// Reads the entries of one list. Most of them share a few conditions, which are parsed once.
pub(super) struct Reader<'a> {
    text: &'a str,
    /// In the order of [`Table::ALL`].
    keys: [Vec<&'static str>; 5],
    conditions: HashMap<&'a str, Condition>,
    requirements: HashMap<&'a str, Option<Stated>>,
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a str) -> Self {
        let (conditions, requirements) = Default::default();
        Self { text, keys: Table::ALL.map(Table::keys), conditions, requirements }
    }

    pub fn read(&mut self, written: Written, place: Place) -> Result<Entry, Diagnostic> {
        let Written { table, header, fields } = written;
        let mut entry = Entry {
            table,
            place,
            layout: Layout { end: end(&fields).max(header.end), conditions: Vec::new() },
            span: header,
            tests: Vec::new(),
            binary: None,
            rules: Vec::with_capacity(1),
            reason: None,
            review_by: None,
        };
        match self.fill(&mut entry, fields) {
            Ok(()) => Ok(entry),
            Err(mistake) => Err(locate(mistake, self.text)),
        }
    }

    fn fill(&mut self, entry: &mut Entry, fields: Vec<Field>) -> Read<()> {
        let known = &self.keys[entry.table as usize];
        let is_one_marker = !matches!(entry.table, Table::Require | Table::Mark);
        let (mut markers, mut when) = (Vec::with_capacity(fields.len()), None);
        for field in fields {
            if index_of(&field.key, known).is_none() {
                return Err(field.unknown("key", known));
            }
            match field.key.as_bytes() {
                b"tests" => entry.tests = patterns(&field)?,
                b"binary" => entry.binary = Some(pattern(&field)?),
                b"review_by" => entry.review_by = Some((date(&field)?, field.value_at)),
                b"when" => {
                    when = Some(once(&mut self.conditions, self.text, &field, Field::condition)?);
                    entry.layout.conditions.push(field.value_at);
                }
                b"reason" => {
                    entry.reason = Some(field.text()?);
                    if is_one_marker {
                        markers.push(field);
                    }
                }
                _ => markers.push(field),
            }
        }
        if entry.tests.is_empty() {
            let hint = "add `tests = [\"name\"]`; `\"*\"` names every test".to_owned();
            return Err(Mistake::new(&entry.span, "this entry names no test", hint));
        }

        if is_one_marker {
            let (key, at, value) = (entry.table.name().into(), &entry.span, Datum::Fields(markers));
            markers = vec![Field { key, key_at: at.clone(), value, value_at: at.clone() }];
        }
        for field in &markers {
            let stated = if field.key == "requires" {
                entry.layout.conditions.push(field.value_at.clone());
                once(&mut self.requirements, self.text, field, Field::marker)?
            } else {
                field.marker()?
            };
            let Some(mut stated) = stated else { continue };
            if when.is_some() && stated.when.is_some() {
                return Err(Mistake::new(&field.key_at, "`when` is given twice", None));
            }
            if let Marker::ThreadUnsafe { reason: reason @ None } = &mut stated.marker {
                reason.clone_from(&entry.reason);
            }
            let (when, place) = (stated.when.or_else(|| when.clone()), entry.place.clone());
            entry.rules.push(Rule { marker: stated.marker, when, place, tier: Tier::Entry });
        }
        if entry.rules.is_empty() {
            let hint = format!("it takes: {}", known.join(", "));
            return Err(Mistake::new(&entry.span, "this entry says nothing of its tests", hint));
        }
        Ok(())
    }
}

/// What `read` makes of `field`, or has made of a value that `list` spells alike.
fn once<'a, T: Clone>(
    known: &mut HashMap<&'a str, T>,
    list: &'a str,
    field: &Field,
    read: fn(&Field) -> Read<T>,
) -> Read<T> {
    let spelling = &list[field.value_at.clone()];
    if let Some(value) = known.get(spelling) {
        return Ok(value.clone());
    }
    let value = read(field)?;
    known.insert(spelling, value.clone());
    Ok(value)
}

fn end(fields: &[Field]) -> usize {
    fields.last().map_or(0, |last| match &last.value {
        Datum::Fields(inner) => end(inner).max(last.value_at.end),
        _ => last.value_at.end,
    })
}

fn patterns(field: &Field) -> Read<Vec<Pattern>> {
    let items = match &field.value {
        Datum::List(items) => items,
        _ => std::slice::from_ref(field),
    };
    let mut patterns = Vec::with_capacity(items.len());
    for item in items {
        patterns.push(pattern(item)?);
    }
    Ok(patterns)
}

fn pattern(field: &Field) -> Read<Pattern> {
    let text = field.text()?;
    // A name copied from nextest's output may carry the tag that marks it for scheduling.
    let name = text.trim();
    let name = name.strip_prefix("[exclusive] ").unwrap_or(name);
    Ok(Pattern { wildcard: Wildcard::new(name), span: field.value_at.clone() })
}

fn date(field: &Field) -> Read<(u16, u8, u8)> {
    let datetime = field.text().ok().and_then(|text| text.trim().parse::<Datetime>().ok());
    let date = datetime.and_then(|datetime| datetime.date);
    date.map(|date| (date.year, date.month, date.day))
        .ok_or_else(|| field.expected("a date as year-month-day, as in 2027-07-01"))
}

/// Points inside a condition where the list spells it without escapes, and else at all of it.
fn locate(mistake: Mistake<Span>, list: &str) -> Diagnostic {
    let Mistake { at, diagnostic, text } = mistake;
    let inside = text.and_then(|text| Some(at.start + list[at.clone()].find(&text)?));
    let span =
        inside.map_or(at, |start| start + diagnostic.span.start..start + diagnostic.span.end);
    Diagnostic { span, ..diagnostic }
}
